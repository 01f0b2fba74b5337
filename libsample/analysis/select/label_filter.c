#include "label_filter.h"

#include "libsample/profile/unit_scale.h"

#include <math.h>

/* A number with an optional unit, ended by a colon or the text's end. */
static bool parse_bound(const char **text, double *bound)
{
    char *end, unit[32] = "";
    if (!**text || **text == ':')
        return true;
    *bound = (double)strtoll(*text, &end, 10);
    size_t length = strcspn(end, ":");
    if (end == *text || length >= sizeof unit)
        return false;
    struct unit_scale scale = unit_scale_of(memcpy(unit, end, length));
    *bound *= (double)scale.factor;
    *text = end + length;
    return !length || scale.kind != UNIT_OTHER;
}

static bool parse_range(struct label_filter *filter, const char *text)
{
    filter->least = -INFINITY;
    filter->most = INFINITY;
    if (!strpbrk(text, "0123456789") || !parse_bound(&text, &filter->least))
        return false;
    if (!*text++)
        return filter->most = filter->least, true;
    return parse_bound(&text, &filter->most) && !*text;
}

sp_error *label_filter_parse(struct label_filter *filter, const char *text)
{
    if (!text)
        return NULL;
    TRY(allocated(filter->text = strdup(text)));
    char *rest = filter->text;
    filter->key = strchr(rest, '=') ? strsep(&rest, "=") : NULL;
    filter->is_range = parse_range(filter, rest);
    for (const char *part; (part = strsep(&rest, ","));) {
        TRY(vec_push(&filter->patterns, (struct pattern){0}));
        TRY(pattern_compile(vec_last(&filter->patterns), part));
    }
    return NULL;
}

static bool label_matches(const struct label_filter *filter, const struct pattern *pattern,
                          sp_label label)
{
    if (filter->key && !equal(filter->key, label.key))
        return false;
    double number = (double)label.number * (double)unit_scale_of(label.unit).factor;
    if (!*label.text)
        return filter->is_range && number >= filter->least && number <= filter->most;
    SCOPED_TEXT whole = {0};
    text_printf(&whole, "%s:%s", label.key, label.text);
    return (filter->key || !filter->is_range) &&
           pattern_matches(pattern, filter->key ? label.text : text_string(&whole));
}

/* With a key, any pattern may match; without one, each must. */
bool label_filter_matches(const struct label_filter *filter, const sp_profile *profile,
                          sp_labels_id labels)
{
    size_t matched = 0;
    vec_each (pattern, &filter->patterns) {
        bool any = false;
        for (size_t i = 0; !any && i < sp_labels_size(profile, labels); i++)
            any = label_matches(filter, pattern, sp_labels_get(profile, labels, i));
        matched += any;
    }
    return matched && (filter->key || matched == filter->patterns.count);
}

void label_filter_free(struct label_filter *filter)
{
    vec_each (pattern, &filter->patterns)
        pattern_free(pattern);
    vec_free(&filter->patterns);
    free(filter->text);
}

#include "label_filter.h"

#include "pattern.h"

#include "libsample/profile/unit_scale.h"

#include <math.h>

struct label_filter {
    const char *key;
    bool is_range;
    double min, max;
    VEC(struct pattern) patterns;
};

/* Parses a number with an optional unit, up to a colon or the end of the text. */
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
    filter->min = -INFINITY;
    filter->max = INFINITY;
    if (!strpbrk(text, "0123456789") || !parse_bound(&text, &filter->min))
        return false;
    if (!*text++)
        return filter->max = filter->min, true;
    return parse_bound(&text, &filter->max) && !*text;
}

/* Splits `rest` in place; the filter borrows it. */
static sp_error *parse(struct label_filter *filter, char *rest)
{
    filter->key = strchr(rest, '=') ? strsep(&rest, "=") : NULL;
    filter->is_range = parse_range(filter, rest);
    for (const char *part; (part = strsep(&rest, ","));) {
        TRY(vec_push(&filter->patterns, (struct pattern){0}));
        TRY(pattern_compile(vec_last(&filter->patterns), part));
    }
    return NULL;
}

static bool label_matches(const struct label_filter *filter, struct pattern *pattern,
                          sp_label label)
{
    if (filter->key && !equal(filter->key, label.key))
        return false;
    double number = (double)label.number * (double)unit_scale_of(label.unit).factor;
    if (!*label.text)
        return filter->is_range && number >= filter->min && number <= filter->max;
    SCOPED_TEXT whole = {0};
    text_printf(&whole, "%s:%s", label.key, label.text);
    return (filter->key || !filter->is_range) &&
           pattern_matches(pattern, filter->key ? label.text : text_string(&whole));
}

/* With a key, any pattern may match; without one, each must. */
static bool set_matches(struct label_filter *filter, const sp_profile *profile, sp_labels_id labels)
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

static void label_filter_free(struct label_filter *filter)
{
    vec_each (pattern, &filter->patterns)
        pattern_free(pattern);
    vec_free(&filter->patterns);
}

sp_error *label_filter_apply(const char *text, const char *cause, const sp_profile *profile,
                             struct warnings *warnings, bool *matches)
{
    SCOPED_MEMORY char *copy = strdup(text);
    SCOPED(label_filter_free) struct label_filter filter = {0};
    TRY(allocated(copy));
    TRY(parse(&filter, copy));
    bool any = false;
    for (sp_labels_id id = 0; id < sp_profile_labels_count(profile); id++)
        any |= matches[id] = set_matches(&filter, profile, id);
    vec_each (pattern, &filter.patterns)
        TRY(pattern_check(pattern));
    return any ? NULL : warn_because(warnings, "no-match", cause, "no label matches '%s'", text);
}

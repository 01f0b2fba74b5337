#include "conventions.h"

#include "libsample/base/text.h"

#include <stdio.h>

/* Far above any fleet, and low enough that adding up counts cannot overflow. */
#define MAX_RUN_COUNT (UINT64_C(1) << 31)

struct run_name run_name_from(uint64_t digest)
{
    struct run_name name;
    snprintf(name.text, sizeof name.text, "%016" PRIx64, digest);
    return name;
}

bool fact_parse(const char *comment, struct fact *fact)
{
    if (!starts_with(comment, "sp."))
        return false;
    fact->run = comment + strlen("sp.");
    fact->run_size = strcspn(fact->run, ".=");
    if (!fact->run_size || fact->run[fact->run_size] != '.')
        return false;
    fact->key = fact->run + fact->run_size + 1;
    fact->key_size = strcspn(fact->key, "=");
    fact->value = fact->key + fact->key_size + 1;
    return fact->key[fact->key_size] == '=';
}

bool fact_has_key(const struct fact *fact, const char *key)
{
    return fact->key_size == strlen(key) && starts_with(fact->key, key);
}

sp_error *fact_add(sp_profile *profile, const char *run, const char *key, const char *format, ...)
{
    SCOPED_TEXT comment = {0};
    text_printf(&comment, "sp.%s.%s=", run, key);
    TEXT_ADD_ARGUMENTS(&comment, format);
    TRY(text_check(&comment));
    return sp_profile_add_comment(profile, text_string(&comment));
}

const char *fact_first(const sp_profile *profile, const char *key)
{
    struct fact fact;
    for (size_t i = 0; i < sp_profile_comment_count(profile); i++)
        if (fact_parse(sp_profile_comment(profile, i), &fact) && fact_has_key(&fact, key))
            return fact.value;
    return NULL;
}

sp_error *fact_values(const sp_profile *profile, const char *key, struct interner *values)
{
    struct fact fact;
    uint32_t id;
    for (size_t i = 0; i < sp_profile_comment_count(profile); i++)
        if (fact_parse(sp_profile_comment(profile, i), &fact) && fact_has_key(&fact, key))
            TRY(intern_string(values, fact.value, &id));
    return NULL;
}

double fact_sum(const sp_profile *profile, const char *key)
{
    struct fact fact;
    double sum = 0;
    uint64_t value;
    for (size_t i = 0; i < sp_profile_comment_count(profile); i++)
        if (fact_parse(sp_profile_comment(profile, i), &fact) && fact_has_key(&fact, key) &&
            parse_decimal(&fact.value, &value))
            sum += (double)value;
    return sum;
}

sp_label label_find(const sp_profile *profile, sp_labels_id labels, const char *key)
{
    for (size_t i = 0; i < sp_labels_size(profile, labels); i++) {
        sp_label label = sp_labels_get(profile, labels, i);
        if (equal(label.key, key))
            return label;
    }
    return (sp_label){.text = "", .unit = ""};
}

static sp_error *run_entry(struct runs *runs, const char *name, size_t size, uint32_t *id)
{
    TRY(intern(&runs->names, name, size, id));
    return vec_extend_to(&runs->counts, runs->names.keys.count);
}

/* A run that got no sample is known by its facts alone. */
static sp_error *count_run_fact(struct runs *runs, const struct fact *fact)
{
    uint32_t id;
    TRY(run_entry(runs, fact->run, starts_with(fact->run, FOLDED_RUN_PREFIX) ? 0 : fact->run_size,
                  &id));
    const char *digits = fact->value;
    uint64_t count;
    if (!fact_has_key(fact, FACT_RUNS))
        return NULL;
    if (!parse_decimal(&digits, &count) || count > MAX_RUN_COUNT)
        return error_format("'%.40s' is not a count of runs", fact->value);
    return add_checked(&runs->counts.items[id], (int64_t)count);
}

sp_error *runs_find(const sp_profile *profile, struct runs *runs)
{
    TRY(ids_reset(&runs->of_labels, sp_profile_labels_count(profile)));
    for (size_t i = 0, count = sp_profile_sample_count(profile); i < count; i++) {
        sp_labels_id labels = sp_profile_sample(profile, i).labels;
        if (runs->of_labels.items[labels] != SP_NONE)
            continue;
        const char *name = label_find(profile, labels, LABEL_RUN).text;
        TRY(run_entry(runs, name, strlen(name), &runs->of_labels.items[labels]));
    }
    struct fact fact;
    for (size_t i = 0; i < sp_profile_comment_count(profile); i++)
        if (fact_parse(sp_profile_comment(profile, i), &fact))
            TRY(count_run_fact(runs, &fact));
    uint32_t id;
    if (!runs->counts.count)
        TRY(run_entry(runs, "", 0, &id));
    vec_each (count, &runs->counts)
        *count = MAX(*count, 1);
    return NULL;
}

int64_t runs_total(const struct runs *runs)
{
    int64_t total = 0;
    vec_each (count, &runs->counts)
        total += *count;
    return total;
}

void runs_free(struct runs *runs)
{
    interner_free(&runs->names);
    vec_free(&runs->counts);
    vec_free(&runs->of_labels);
}

sp_error *profile_begin(sp_profile **profile)
{
    TRY(sp_profile_new(profile));
    TRY(sp_profile_add_comment(*profile, FORMAT_COMMENT));
    return sp_profile_add_metric(*profile, "samples", "count");
}

sp_error *profile_add_named_location(sp_profile *profile, const char *name, sp_location_id *id)
{
    sp_line line = {0};
    TRY(sp_profile_add_function(profile, &(sp_function){.name = name}, &line.function));
    return sp_profile_add_location(
        profile, &(sp_location){.mapping = SP_NONE, .lines = &line, .line_count = 1}, id);
}

sp_error *profile_add_run_label(sp_profile *profile, const char *run, sp_labels_id *id)
{
    return sp_profile_add_labels(profile, &(sp_label){.key = LABEL_RUN, .text = run}, 1, id);
}

uint64_t source_normalize(char *text, size_t *size)
{
    size_t from = starts_with(text, "\xef\xbb\xbf") ? 3 : 0, to = 0;
    if (from || memchr(text, '\r', *size)) {
        for (; from < *size; from++)
            if (text[from] != '\r' || text[from + 1] != '\n')
                text[to++] = text[from];
        text[to] = '\0';
        *size = to;
    }
    return hash_bytes(text, *size, 0);
}

struct unit_scale unit_scale_of(const char *unit)
{
    static const struct {
        const char *name, *symbol;
        struct unit_scale scale;
    } units[] = {
        {"nanosecond", "ns", {UNIT_TIME, 1}},
        {"microsecond", "us", {UNIT_TIME, NS_PER_US}},
        {"millisecond", "ms", {UNIT_TIME, NS_PER_MS}},
        {"second", "s", {UNIT_TIME, NS_PER_S}},
        {"minute", "min", {UNIT_TIME, 60 * NS_PER_S}},
        {"hour", "h", {UNIT_TIME, 3600 * NS_PER_S}},
        {"byte", "b", {UNIT_SIZE, 1}},
        {"kilobyte", "kb", {UNIT_SIZE, 1 << 10}},
        {"megabyte", "mb", {UNIT_SIZE, 1 << 20}},
        {"gigabyte", "gb", {UNIT_SIZE, 1 << 30}},
    };
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        size_t length = strlen(units[i].name);
        if (strcasecmp(unit, units[i].symbol) == 0 ||
            (strncasecmp(unit, units[i].name, length) == 0 &&
             (!unit[length] || equal(unit + length, "s"))))
            return units[i].scale;
    }
    return (struct unit_scale){UNIT_OTHER, 1};
}

sp_error *count_runs(const sp_profile *profile, int64_t *count)
{
    SCOPED(runs_free) struct runs runs = {0};
    TRY(runs_find(profile, &runs));
    *count = runs_total(&runs);
    return NULL;
}

bool same_metric(sp_metric a, sp_metric b)
{
    if (!equal(a.name, b.name))
        return false;
    struct unit_scale scale = unit_scale_of(a.unit);
    return scale.kind == UNIT_OTHER ? equal(a.unit, b.unit)
                                    : scale.kind == unit_scale_of(b.unit).kind;
}

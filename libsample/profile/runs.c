#include "runs.h"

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

sp_error *profile_add_run_label(sp_profile *profile, const char *run, sp_labels_id *id)
{
    return sp_profile_add_labels(profile, &(sp_label){.key = LABEL_RUN, .text = run}, 1, id);
}

static sp_error *run_entry(struct runs *runs, const char *name, size_t size, uint32_t *id)
{
    TRY(intern(&runs->names, name, size, id));
    TRY(vec_extend_to(&runs->facts, runs->names.keys.count));
    return vec_extend_to(&runs->counts, runs->names.keys.count);
}

static size_t entry_name_size(const struct fact *fact)
{
    return starts_with(fact->run, FOLDED_RUN_PREFIX) ? 0 : fact->run_size;
}

uint32_t runs_entry_of(const struct runs *runs, const struct fact *fact)
{
    return interner_find(&runs->names, fact->run, entry_name_size(fact));
}

/* A run without samples appears only in its facts. */
static sp_error *add_run_fact(struct runs *runs, const struct fact *fact)
{
    uint32_t id;
    TRY(run_entry(runs, fact->run, entry_name_size(fact), &id));
    facts_include(&runs->facts.items[id], fact);
    const char *digits = fact->value;
    uint64_t count;
    if (fact->id != FACT_RUNS)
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
            TRY(add_run_fact(runs, &fact));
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
    vec_free(&runs->facts);
    vec_free(&runs->of_labels);
}

sp_error *count_runs(const sp_profile *profile, int64_t *count)
{
    SCOPED(runs_free) struct runs runs = {0};
    TRY(runs_find(profile, &runs));
    *count = runs_total(&runs);
    return NULL;
}

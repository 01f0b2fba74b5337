/* sp_runs: the facts and warnings in a profile's comments, grouped by run. */
#include "runs.h"

#include "libsample/base/text.h"

struct run_entry {
    VEC(sp_fact) facts;
    VEC(sp_warning) warnings;
};

struct sp_runs {
    struct runs found;
    VEC(struct run_entry) entries; /* in the order of `found` */
    struct arena arena;
};

static sp_error *add_known_facts(const struct facts *facts, struct run_entry *entry)
{
    for (enum fact_id id = 0; id < FACT_OTHER; id++) {
        const struct fact_kind *kind = fact_kind_of(id);
        struct fact_value value = facts->of[id];
        if (!value.text)
            continue;
        const char *rest = value.text;
        bool is_number = kind->unit && parse_decimal(&rest, &(uint64_t){0}) && !*rest;
        int64_t number = value.number < (double)INT64_MAX ? (int64_t)value.number : INT64_MAX;
        TRY(vec_push(&entry->facts, is_number ? (sp_fact){kind->key, "", number, kind->unit}
                                              : (sp_fact){kind->key, value.text, 0, ""}));
    }
    return NULL;
}

/* A warning, or a fact of a later release. */
static sp_error *add_other(sp_runs *runs, const struct fact *fact)
{
    struct run_entry *entry = &runs->entries.items[runs_entry_of(&runs->found, fact)];
    const char *key = arena_copy(&runs->arena, fact->key, fact->key_size);
    TRY(allocated(key));
    if (starts_with(key, FACT_WARNING_PREFIX))
        return vec_push(&entry->warnings,
                        (sp_warning){key + strlen(FACT_WARNING_PREFIX), fact->value});
    return vec_push(&entry->facts, (sp_fact){key, fact->value, 0, ""});
}

static sp_error *fill_runs(const sp_profile *profile, sp_runs *runs)
{
    TRY(runs_find(profile, &runs->found));
    TRY(vec_extend_to(&runs->entries, runs->found.counts.count));
    for (size_t i = 0; i < runs->entries.count; i++)
        TRY(add_known_facts(&runs->found.facts.items[i], &runs->entries.items[i]));
    struct fact fact;
    for (size_t i = 0; i < sp_profile_comment_count(profile); i++)
        if (fact_parse(sp_profile_comment(profile, i), &fact) && fact.id == FACT_OTHER)
            TRY(add_other(runs, &fact));
    return NULL;
}

sp_error *sp_runs_new(const sp_profile *profile, sp_runs **result)
{
    sp_runs *runs;
    TRY(allocate(runs, 1));
    sp_error *error = fill_runs(profile, runs);
    if (error)
        sp_runs_free(runs);
    else
        *result = runs;
    return error;
}

void sp_runs_free(sp_runs *runs)
{
    if (!runs)
        return;
    vec_each (entry, &runs->entries) {
        vec_free(&entry->facts);
        vec_free(&entry->warnings);
    }
    vec_free(&runs->entries);
    runs_free(&runs->found);
    arena_free(&runs->arena);
    free(runs);
}

size_t sp_runs_count(const sp_runs *runs)
{
    return runs->entries.count;
}

sp_run sp_runs_get(const sp_runs *runs, size_t index)
{
    const struct run_entry *entry = &runs->entries.items[index];
    return (sp_run){interned(&runs->found.names, index), entry->facts.items, entry->facts.count,
                    entry->warnings.items, entry->warnings.count};
}

const sp_fact *sp_run_find_fact(const sp_run *run, const char *key)
{
    for (size_t i = 0; i < run->fact_count; i++)
        if (equal(run->facts[i].key, key ?: ""))
            return &run->facts[i];
    return NULL;
}

/* Merges comments: the runs that are summed, and their facts. */
#include "memory_log.h"
#include "merger.h"

#include "libsample/base/text.h"

#include <stdio.h>

static sp_error *merge_number(struct merged_fact *merged, const struct fact *fact)
{
    const struct fact_kind *kind = fact_kind_of(fact->id);
    const char *digits = fact->value;
    uint64_t number;
    if (!parse_decimal(&digits, &number))
        return NULL;
    if (kind->rule == FACT_MERGE_MAX)
        merged->number = MAX(merged->number, number);
    else if (__builtin_add_overflow(merged->number, number, &merged->number))
        return error_limit("the sum of '%s' overflows 64 bits", kind->key);
    return NULL;
}

static sp_error *merge_fact(sp_merger *merger, struct fact fact)
{
    struct interner *strings = &merger->fact_strings;
    bool folds = merger->flags & SP_MERGE_DROP_LABELS || starts_with(fact.run, FOLDED_RUN_PREFIX);
    struct merged_fact added = {.is_number = fact_kind_of(fact.id)->rule != FACT_MERGE_EQUAL};
    TRY(intern(strings, fact.run, folds ? 0 : fact.run_size, &added.run));
    TRY(intern(strings, fact.key, fact.key_size, &added.key));

    struct merged_fact *merged = keyed_find(&merger->facts, id_pair(added.run, added.key));
    if (!merged) {
        TRY(intern_string(strings, added.is_number ? "" : fact.value, &added.text));
        TRY(keyed_add(&merger->facts, id_pair(added.run, added.key), added));
        merged = vec_last(&merger->facts);
    }
    if (merged->is_number)
        return merge_number(merged, &fact);
    int order = strcmp(fact.value, interned(strings, merged->text));
    if (starts_with(fact.key, FACT_WARNING_PREFIX))
        return order < 0 ? intern_string(strings, fact.value, &merged->text) : NULL;
    return order ? intern_string(strings, FACT_VARIOUS, &merged->text) : NULL;
}

static uint64_t digest_contents(const sp_profile *profile)
{
    uint64_t digest = hash_bytes(profile->values.items, profile->values.count * sizeof(int64_t),
                                 (uint64_t)profile->header.time_ns);
    vec_each (sample, &profile->samples)
        digest = hash_bytes(sample->stack, sample->depth * sizeof *sample->stack, digest);
    vec_each (string, &profile->strings.keys)
        digest = hash_bytes(string->data, string->size, digest);
    return digest;
}

/* A folded run is named after the sum of its members' digests, which is independent of grouping. */
static uint64_t digest_unlabelled(const sp_profile *profile)
{
    uint64_t sum = 0, part;
    struct fact fact;
    for (size_t i = 0; i < profile->comments.count; i++) {
        if (!fact_parse(sp_profile_comment(profile, i), &fact) ||
            !starts_with(fact.run, FOLDED_RUN_PREFIX) || fact.id != FACT_RUNS)
            continue;
        const char *digits = fact.run + strlen(FOLDED_RUN_PREFIX);
        sum += parse_hex(&digits, &part) ? part : 0;
    }
    return sum ? sum : digest_contents(profile);
}

static sp_error *note_seen(sp_merger *merger, uint64_t digest)
{
    merger->repeated_runs += int_map_get(&merger->seen_runs, digest) != SP_NONE;
    return int_map_put(&merger->seen_runs, digest, 0);
}

static sp_error *merge_run(sp_merger *merger, const char *name, uint64_t digest, int64_t count)
{
    TRY(note_seen(merger, digest));
    if (!*name || merger->flags & SP_MERGE_DROP_LABELS)
        merger->folded_digest += *name ? digest * (uint64_t)count : digest;
    else if (strpbrk(name, ".="))
        return NULL; /* another producer's label, which is not valid in a fact's key */
    char number[24];
    snprintf(number, sizeof number, "%" PRId64, count);
    const char *key = fact_kind_of(FACT_RUNS)->key;
    return merge_fact(merger,
                      (struct fact){name, key, number, strlen(name), strlen(key), FACT_RUNS});
}

sp_error *merge_comment(sp_merger *merger, const char *comment)
{
    struct fact fact;
    if (fact_parse(comment, &fact))
        return fact.id == FACT_RUNS ? NULL : merge_fact(merger, fact);
    bool is_dropped =
        merger->flags & SP_MERGE_DROP_LABELS &&
        (starts_with(comment, MEMORY_COMMENT) || starts_with(comment, INCIDENT_COMMENT));
    return is_dropped || starts_with(comment, INTERVAL_COMMENT)
               ? NULL
               : sp_profile_add_comment(merger->sum, comment);
}

sp_error *merge_comments(sp_merger *merger, const sp_profile *profile,
                         const struct intervals *intervals)
{
    SCOPED(runs_free) struct runs runs = {0};
    TRY(runs_find(profile, &runs));
    for (size_t i = 0; i < runs.counts.count; i++) {
        const char *name = interned(&runs.names, i);
        if (!*name || !intervals_have_run(intervals, name))
            TRY(merge_run(merger, name,
                          *name ? hash_bytes(name, strlen(name), 0) : digest_unlabelled(profile),
                          runs.counts.items[i]));
    }
    /* Without its label, an interval cannot find the rest of its run, and so counts as one. */
    vec_each (span, &intervals->list) {
        const char *name = interned(&intervals->runs, span->run);
        uint64_t digest = hash_bytes(name, strlen(name), (uint64_t)span->start_ns);
        if (*name)
            TRY(merger->flags & SP_MERGE_DROP_LABELS ? merge_run(merger, name, digest, 1)
                                                     : note_seen(merger, digest));
    }
    for (size_t i = 0; i < profile->comments.count; i++)
        TRY(merge_comment(merger, sp_profile_comment(profile, i)));
    return NULL;
}

sp_error *write_merged_comments(const sp_merger *merger, sp_profile *result)
{
    SCOPED(arena_free) struct arena arena = {0};
    SCOPED_MEMORY string_vec comments = {0};
    char folded[RUN_NAME_SIZE];
    snprintf(folded, sizeof folded, FOLDED_RUN_PREFIX "%016" PRIx64, merger->folded_digest);
    vec_each (fact, &merger->facts) {
        const char *run = interned(&merger->fact_strings, fact->run),
                   *key = interned(&merger->fact_strings, fact->key);
        const char *value = fact->is_number ? arena_printf(&arena, "%" PRIu64, fact->number)
                                            : interned(&merger->fact_strings, fact->text);
        const char *comment =
            value ? arena_printf(&arena, "sp.%s.%s=%s", *run ? run : folded, key, value) : NULL;
        TRY(allocated(comment));
        TRY(vec_push(&comments, comment));
    }
    for (size_t i = 0; i < merger->sum->comments.count; i++)
        TRY(vec_push(&comments, sp_profile_comment(merger->sum, i)));
    vec_sort(&comments, compare_strings);
    TRY(sp_profile_add_comment(result, FORMAT_COMMENT));
    vec_each (comment, &comments)
        TRY(sp_profile_add_comment(result, *comment));
    return NULL;
}

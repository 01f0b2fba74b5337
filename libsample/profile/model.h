/*
 * A profile in memory: pprof's tables, with array indices for ids. This layout is private to the
 * folder; other code uses sample.h and the folder's other headers.
 *
 *   build.c             adds entries, deduplicating each through a hash index
 *   walk.c              the getters and totals
 *   read.c, encoder.c   parse and write pprof data, with the fast paths in quick_*.c
 *   journal.c           writes a growing profile without encoding it again
 *   merge*.c            sum profiles (merger.h)
 *   copy.c              copies a profile, changing it on the way
 *   timeline*.c         the moments at which the samples' values occurred
 *   facts.c, runs.c     metadata about each run, stored in comments (public_runs.c exports it)
 *   intervals.c         where a continuous recording's intervals lie on the clock
 *   memory_log.c        each process's resident size through time
 *   masking.c           removes secrets from command lines
 *
 * Invariants:
 *
 * - Every index in an entry is valid. Reading and building check that, so the getters do not.
 * - Strings are ids in `strings`, which are equal exactly when the strings are.
 * - Entries have no padding, so those without pointers are hashed and compared as bytes.
 * - Writing a profile that was read preserves its ids, its order and unknown top-level fields.
 */
#pragma once

#include "moment.h"
#include "scoped.h"

#include "libsample/base/hash.h"
#include "libsample/base/input.h"

struct metric_entry {
    uint32_t name, unit;
};

struct mapping_entry {
    uint64_t start, limit, offset;
    uint32_t file, build_id;
    uint64_t flags;
};

struct function_entry {
    uint32_t name, system_name, file, unused;
    int64_t start_line;
};

struct location_entry {
    uint64_t address;
    const sp_line *lines;
    uint32_t line_count;
    sp_mapping_id mapping;
    uint64_t folded;
};

struct label_entry {
    uint32_t key, text, unit;
    uint32_t is_unix_time; /* only within a merge, which then subtracts the origin */
    int64_t number;
};

struct sample_entry {
    const sp_location_id *stack;
    uint32_t depth;
    sp_labels_id labels;
};

struct source_entry {
    int64_t first_line;
    uint32_t file, text; /* in source_strings */
};

struct header_entry {
    int64_t time_ns, duration_ns, period;
    struct metric_entry period_type;
    uint32_t default_metric, drop_frames, keep_frames, doc_url;
};

struct sp_profile {
    struct header_entry header;
    struct interner strings;
    struct interner label_sets; /* arrays of label_entry */
    struct interner source_strings;
    struct arena arena; /* stacks and lines */
    VEC(struct metric_entry) metrics;
    VEC(struct mapping_entry) mappings;
    VEC(struct function_entry) functions;
    VEC(struct location_entry) locations;
    VEC(struct sample_entry) samples;
    VEC(int64_t) values; /* a row of metrics.count for each sample */
    VEC(struct source_entry) sources;
    id_vec comments;
    byte_vec packed_timeline;     /* the encoded fields from the file that was read */
    size_t packed_sample_count;   /* how many samples that file had */
    const char *timeline_problem; /* why the fields were dropped, or NULL */
    moment_vec moments;           /* added since reading */

    /* Built lazily: each covers the first `count` entries, and the next add indexes the rest. */
    struct id_table mapping_index, function_index, location_index, sample_index, source_index,
        comment_index;

    /* Parts of the file that the model does not use, kept so that a round trip preserves them. */
    address_vec mapping_ids, function_ids, location_ids;
    byte_vec unknown_fields;
};

static inline const char *profile_string(const sp_profile *profile, uint32_t id)
{
    return interned(&profile->strings, id);
}

static inline int64_t *profile_values(const sp_profile *profile, size_t sample)
{
    return profile->values.items + sample * profile->metrics.count;
}

static inline const struct label_entry *profile_labels(const sp_profile *profile, sp_labels_id id,
                                                       size_t *count)
{
    *count = profile->label_sets.keys.items[id].size / sizeof(struct label_entry);
    return interned(&profile->label_sets, id);
}

/* The ids that entries of one kind had in the file; NULL if entries have been added since. */
#define KEPT_IDS(profile, kind) \
    ((profile)->kind##_ids.count == (profile)->kind##s.count ? (profile)->kind##_ids.items : NULL)

/* The id that an entry is written with. */
static inline uint64_t wire_id(const uint64_t *kept_ids, size_t position)
{
    return kept_ids ? kept_ids[position] : position + 1;
}

static inline bool same_location(const struct location_entry *a, const struct location_entry *b)
{
    if (a->address != b->address || a->mapping != b->mapping || a->folded != b->folded ||
        a->line_count != b->line_count)
        return false;
    for (size_t i = 0; i < a->line_count; i++)
        if (a->lines[i].function != b->lines[i].function || a->lines[i].line != b->lines[i].line ||
            a->lines[i].column != b->lines[i].column)
            return false;
    return true;
}

static inline bool same_sample(const struct sample_entry *a, const struct sample_entry *b)
{
    return a->depth == b->depth && a->labels == b->labels &&
           (!a->depth || memcmp(a->stack, b->stack, a->depth * sizeof *a->stack) == 0);
}

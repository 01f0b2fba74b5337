/*
 * A profile in memory. Only the shared library sees this layout; everything else goes through
 * sample.h. Strings are ids in `strings`, equal exactly when their text is. The entries have no
 * padding, so they hash and compare as bytes.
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
    uint32_t key, text, unit, unused;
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
    byte_vec packed_timeline;     /* the fields of a file that was read */
    size_t packed_sample_count;   /* the samples that it had */
    const char *timeline_problem; /* if they were left out */
    moment_vec moments;           /* those added since */

    /* Each covers the first `count` entries. Reading skips them; the next add catches up. */
    struct id_table mapping_index, function_index, location_index, sample_index, source_index,
        comment_index;

    /* What a file that was read had beyond the model, kept so that writing it changes nothing. */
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

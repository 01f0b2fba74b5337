/*
 * A merge in progress. merge.c adds each input to `sum`, merge_facts.c combines the comments, and
 * merge_clock.c lays intervals end to end, and merge_order.c sorts the result. Every combining
 * operation (sum, minimum, maximum, "various") is associative, so the result does not depend on how
 * the inputs were grouped.
 */
#pragma once

#include "build.h"
#include "conventions.h"
#include "intervals.h"
#include "model.h"

#include "libsample/base/keyed.h"

struct merged_mapping {
    struct mapping_entry entry; /* the final `limit` is computed from `size` */
    uint64_t size;
    bool is_program;
};

struct merged_fact {
    uint32_t run, key; /* in fact_strings; the run "" is the folded one */
    bool is_number;    /* or else text */
    uint32_t text;
    uint64_t number;
};

struct sp_merger {
    unsigned flags;
    bool drops_timeline;
    bool is_closed; /* finished, or failed */
    size_t input_count;
    sp_profile *sum;     /* its addresses are relative to their mappings */
    VEC(bool) is_shared; /* by metric: whether all inputs so far have it */
    size_t default_metric;
    struct interner mapping_keys;
    VEC(struct merged_mapping) mappings;

    struct interner fact_strings;
    KEYED(struct merged_fact) facts; /* by run and key */
    uint64_t folded_digest;
    struct int_map seen_runs;
    size_t repeated_runs;

    moment_vec clock_moments; /* those of intervals, in Unix time */
    int64_t first_start_ns;   /* of any interval, or 0 */
};

/* merge_clock.c */
MUST_USE sp_error *merge_intervals(sp_merger *merger, const struct intervals *intervals);
/* Takes over the sum's moments from `first` on that belong to intervals, and gives one to each such
 * sample that has none. They still refer to the input's samples, which `samples` maps. */
MUST_USE sp_error *merge_clock_moments(sp_merger *merger, const sp_profile *input,
                                       const struct intervals *intervals, const id_vec *samples,
                                       size_t first);
/* Makes all times count from the origin. */
MUST_USE sp_error *rebase_clock_moments(sp_merger *merger);

/* merge_facts.c */
MUST_USE sp_error *merge_comment(sp_merger *merger, const char *comment);
MUST_USE sp_error *merge_comments(sp_merger *merger, const sp_profile *profile,
                                  const struct intervals *intervals);
MUST_USE sp_error *write_merged_comments(const sp_merger *merger, sp_profile *result);

/* merge_order.c: moves the sum into `result`, in an order that depends on its contents alone. */
MUST_USE sp_error *write_merged_entries(sp_merger *merger, sp_profile *result);

/*
 * The input of every report: a selection, one metric, and stacks whose frames each belong to a row.
 * A query reaches it in three steps, none of which modifies the profile:
 *
 * 1. filter.c evaluates the filters once per function, mapping, location and label set, using
 *    pattern.c, label_filter.c, time_range.c, slowest.c and ownership.c. selector.c collects the
 * remaining samples in a selection (selection.h), and sums those that have become equal.
 * 2. stacks.c totals the metric and estimates its sampling error. Some callers stop here.
 * 3. rows.c expands each location into frames, one per inlined call, and assigns each frame a row:
 *    a function, or a line, file, library or address. disambiguation.c renames rows of equal name.
 *
 * Every location has at least one frame, and stacks_sample() gives every sample a location, so the
 * self values of the rows always add up to the total.
 */
#pragma once

#include "selection.h"

#define FRAME_NO_STACK "[no stack]"
#define FRAME_NOT_MINE "[outside your code]"

enum granularity { BY_FUNCTION, BY_LINE, BY_FILE, BY_LIBRARY, BY_ADDRESS };

struct stack_options {
    const char *metric; /* NULL for the profile's default */
    int granularity;
    bool no_inlines; /* charge inlined code to the line that it was inlined into */
};

struct row {
    const char *name, *system_name, *file;
    const char *library;    /* its path */
    int64_t line;           /* the function's first; by line or address, the row's own */
    uint64_t address;       /* by address */
    const char *scope;      /* may be NULL; see disambiguation.h */
    const char *plain_name; /* NULL unless another row has the same name */
    bool has_unique_path;   /* file and library name distinguish it from those rows */
};

/* The function's own name, which patterns are matched against. */
static inline const char *row_plain_name(const struct row *row)
{
    return row->plain_name ? row->plain_name : row->name;
}

/* The name for JSON and CSV, which have separate file and library columns. */
static inline const char *row_data_name(const struct row *row)
{
    return row->has_unique_path ? row_plain_name(row) : row->name;
}

struct frame {
    uint32_t row;
    sp_location_id location;
    const char *file;
    int64_t line;
};

enum precision {
    PRECISION_UNKNOWN, /* the profile does not count its samples */
    PRECISION_SAMPLED,
    PRECISION_EXACT,
};

/* The metrics that views treat specially. */
enum metric_kind {
    METRIC_KIND_OTHER,
    METRIC_KIND_WALL,
    METRIC_KIND_ELAPSED, /* time on the critical path */
    METRIC_KIND_HEAP,    /* from this toolchain's heap profiler */
};

struct stacks {
    const sp_profile *profile;  /* for its header, metrics, facts and names */
    struct selection selection; /* for samples and locations */
    size_t metric, sample_count;
    sp_metric type;
    enum metric_kind kind;
    sp_location_id no_stack; /* an extra location, for samples that have none */

    int64_t total;
    bool is_difference; /* between two profiles; the base's samples are negated */
    double denominator; /* of percentages: the total, or in a difference the base's */
    enum precision precision;
    size_t count_metric; /* the column that counts raw_samples, or SIZE_MAX */
    double raw_samples;  /* the number recorded before aggregation */
    double mean_weight;
    double variance; /* of the total */

    /* Empty until stacks_build() fills them. */
    VEC(struct row) rows;
    VEC(struct frame) frames; /* each location's, innermost first */
    id_vec first_frame;       /* by location, with one more entry at the end */
    struct interner strings;
};

/* In rows.c. The profile is borrowed, and must have passed sp_profile_validate(). */
MUST_USE sp_error *stacks_build(const sp_profile *profile, const struct stack_options *options,
                                struct stacks *stacks);
/* The same for a selection. `stacks` takes ownership of it, even on failure. */
MUST_USE sp_error *stacks_build_selected(struct selection *selection,
                                         const struct stack_options *options,
                                         struct stacks *stacks);
/* Computes only the totals, of the whole profile. There is nothing to free. */
MUST_USE sp_error *stacks_measure(const sp_profile *profile, const char *metric,
                                  struct stacks *stacks);
/* Computes only the totals, of `stacks->selection`. */
MUST_USE sp_error *stacks_total(struct stacks *stacks, const char *metric);
void stacks_total_of(struct stacks *stacks, size_t metric);
void stacks_free(struct stacks *stacks);
/* The row of the same function as `row`, which may be from other stacks of the profile; or NO_ID.
 */
uint32_t stacks_find_function(const struct stacks *stacks, const struct row *row);
/* The metric's column, or SIZE_MAX. */
size_t metric_named(const sp_profile *profile, const char *name);

/* A sample with at least one location. */
static inline sp_sample stacks_sample(const struct stacks *stacks, size_t index)
{
    sp_sample sample = selected_sample(&stacks->selection, index);
    if (!sample.depth) {
        sample.stack = &stacks->no_stack;
        sample.depth = 1;
    }
    return sample;
}

static inline int64_t stacks_value(const struct stacks *stacks, size_t index)
{
    return selected_sample(&stacks->selection, index).values[stacks->metric];
}

/* A sample's first label with this key; see label_find(). */
sp_label stacks_label(const struct stacks *stacks, size_t index, const char *key);
/* Whether the sample is off-CPU time. */
bool is_waiting(const struct stacks *stacks, uint32_t sample);
/* Whether it waits for a lock that some thread is known to have held. */
bool waits_for_holder(const struct stacks *stacks, uint32_t sample);
/* The `state` label, or "". */
const char *state_of_sample(const struct stacks *stacks, uint32_t sample);

/* Replaces `frames` with the positions of a sample's frames, innermost first. */
MUST_USE sp_error *stacks_expand(const struct stacks *stacks, const sp_sample *sample,
                                 id_vec *frames);
/* The same for the sample at `index`, but with the row of each frame. */
MUST_USE sp_error *stacks_expand_rows(const struct stacks *stacks, size_t index, id_vec *rows);

double heap_variance(const struct stacks *stacks, const sp_sample *sample);
/* The variance of a sample's value: n samples of weight w have the variance n * w^2. */
static inline double stacks_variance(const struct stacks *stacks, const sp_sample *sample)
{
    if (stacks->kind == METRIC_KIND_HEAP)
        return heap_variance(stacks, sample);
    double value = (double)sample->values[stacks->metric];
    int64_t count = stacks->count_metric == SIZE_MAX ? 0 : sample->values[stacks->count_metric];
    return count > 0 ? value * value / (double)count
                     : (value < 0 ? -value : value) * stacks->mean_weight;
}

static inline double stacks_percent(const struct stacks *stacks, int64_t value)
{
    return stacks->denominator != 0 ? 100.0 * (double)value / stacks->denominator : 0;
}

/* The 95% margin of error of a sum with this variance, when the total is an estimate too. */
double stacks_sum_error(const struct stacks *stacks, double variance);
/* The 95% margin of error of a share, in percentage points. For a heap, that of the sum. */
double stacks_share_error(const struct stacks *stacks, int64_t value, double variance);
/* The same for sampled values; 0 for exact counts, and NAN if the precision is unknown. */
double stacks_reported_error(const struct stacks *stacks, int64_t value, double variance);

/* As opposed to LIBRARY+0xSTART. */
static inline bool has_real_name(const struct row *row)
{
    return *row->system_name || !strstr(row->name, "+0x");
}

static inline bool is_bracketed(const struct row *row)
{
    return row->name[0] == '[' && !*row->library;
}

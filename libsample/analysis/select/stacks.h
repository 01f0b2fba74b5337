/*
 * A selection as every view sees it: one metric, and stacks whose frames each belong to a row.
 * A row is a function unless another granularity is asked for.
 */
#pragma once

#include "selection.h"

#define FRAME_NO_STACK "[no stack]"

enum granularity { BY_FUNCTION, BY_LINE, BY_FILE, BY_LIBRARY, BY_ADDRESS };

struct stack_options {
    const char *metric; /* NULL for the profile's default */
    int granularity;
    bool no_inlines; /* inlined code counts as the line that it was inlined into */
};

struct row {
    const char *name, *system_name, *file;
    const char *library; /* its path */
    int64_t line;        /* where the function starts; by line or address, that line */
    uint64_t address;    /* by address */
    /* See namesakes.h. */
    const char *scope;      /* may be NULL */
    const char *plain_name; /* NULL unless the row has namesakes */
    bool is_told_by_place;  /* from them, by its file or its library's name */
};

/* The function's own name, which patterns are matched against. */
static inline const char *row_plain_name(const struct row *row)
{
    return row->plain_name ? row->plain_name : row->name;
}

/* For JSON and CSV, which give a row's file and library too. */
static inline const char *row_data_name(const struct row *row)
{
    return row->is_told_by_place ? row_plain_name(row) : row->name;
}

struct frame {
    uint32_t row;
    sp_location_id location;
    const char *file;
    int64_t line;
};

enum precision {
    PRECISION_UNKNOWN, /* the profile does not say how many samples it rests on */
    PRECISION_SAMPLED,
    PRECISION_EXACT,
};

/* The metrics that views treat in a way of their own. */
enum metric_kind {
    METRIC_KIND_OTHER,
    METRIC_KIND_WALL,
    METRIC_KIND_ELAPSED, /* time on the critical path */
    METRIC_KIND_HEAP,    /* of a heap that this toolchain sampled */
};

struct stacks {
    const sp_profile *profile;  /* for its header, metrics, facts and names */
    struct selection selection; /* for samples and locations */
    size_t metric, sample_count;
    sp_metric type;
    enum metric_kind kind;
    VEC(struct row) rows;
    VEC(struct frame) frames; /* each location's, innermost first */
    id_vec first_frame;       /* by location, with one more entry at the end */
    sp_location_id no_stack;  /* a location of our own, for samples that have none */

    int64_t total;
    bool is_difference; /* between two profiles: the base's samples are in it, negated */
    double whole;       /* what shares are of: the total, or in a difference the base's */
    enum precision precision;
    size_t count_metric; /* the column that counts samples, or SIZE_MAX */
    double samples;      /* how many the metric rests on */
    double mean_weight;
    double variance; /* of the total */

    struct interner strings;
};

#define SCOPED_STACKS SCOPED(stacks_free) struct stacks

/* The profile is borrowed, and must have passed sp_profile_validate(). */
MUST_USE sp_error *stacks_build(const sp_profile *profile, const struct stack_options *options,
                                struct stacks *stacks);
/* The same for a part of a profile. The stacks take the selection over, even on failure. */
MUST_USE sp_error *stacks_build_selected(struct selection *selection,
                                         const struct stack_options *options,
                                         struct stacks *stacks);
/* Only the totals of the whole profile: no rows or frames, and nothing to free. */
MUST_USE sp_error *stacks_measure(const sp_profile *profile, const char *metric,
                                  struct stacks *stacks);
/* The first step of all three: fills in the totals from `selection`. */
MUST_USE sp_error *stacks_total(struct stacks *stacks, const char *metric);
void stacks_total_of(struct stacks *stacks, size_t metric);
/* The size of the base of a difference; 0 for any other profile. */
double stacks_base_total(const struct stacks *stacks, size_t metric);
void stacks_free(struct stacks *stacks);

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

/* Replaces `frames` with the positions of a sample's frames, innermost first. */
MUST_USE sp_error *stacks_expand(const struct stacks *stacks, const sp_sample *sample,
                                 id_vec *frames);

double heap_variance(const struct stacks *stacks, const sp_sample *sample);

/* The sampling variance of a sample's value: n samples of weight w vary by n * w^2. */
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
    return stacks->whole != 0 ? 100.0 * (double)value / stacks->whole : 0;
}

/* Half the 95% interval of a sum with this variance, where the total is an estimate too. */
double stacks_sum_error(const struct stacks *stacks, double variance);
/* Half the 95% interval of a share, in percentage points. In a heap, that of its sum. */
double stacks_share_error(const struct stacks *stacks, int64_t value, double variance);

/* The same where the values were sampled; 0 for exact counts, and NAN if it is not known. */
double stacks_known_error(const struct stacks *stacks, int64_t value, double variance);

/* As opposed to LIBRARY+0xSTART. */
static inline bool has_real_name(const struct row *row)
{
    return *row->system_name || !strstr(row->name, "+0x");
}

static inline bool is_bracketed(const struct row *row)
{
    return row->name[0] == '[' && !*row->library;
}

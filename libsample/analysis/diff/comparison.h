/* Two sets of runs, with their functions matched up. It borrows the profiles. */
#pragma once

#include "libsample/analysis/quality/outcomes.h"
#include "libsample/analysis/report/view.h"
#include "odd_runs.h"

#include "libsample/profile/runs.h"

/* How much runs are taken to vary where there is only one a side, and no more is known. */
#define ASSUMED_SPREAD 0.07

static inline const char *side_name(int side)
{
    return side == BASE ? "base" : "new";
}

typedef VEC(sp_profile *) profile_vec;

struct compared_profile {
    const sp_profile *profile;
    struct stacks stacks;
    struct runs runs;
    double scale;       /* to the comparison's unit */
    id_vec functions;   /* each frame's, in the comparison */
    size_t first_group; /* the place of its first run among the side's observations */
};

struct side {
    VEC(struct compared_profile) profiles;
    double runs; /* odd ones too */
    struct outcomes outcomes;
};

struct compared_function {
    struct row row; /* the new side's, where it has one */
    bool is_in[2];
};

enum measure_id {
    MEASURE_TOTAL,
    MEASURE_ELAPSED,
    MEASURE_MAX_RSS,
    SHOWN_MEASURES,
    MEASURE_MISSED = SHOWN_MEASURES, /* what a filter left out only for want of a stack or name */
    MEASURE_COUNT,
};

struct measure {
    const char *key, *title, *unit;
    observation_vec sides[2];
    bool is_known;
    struct change change;
};

struct comparison {
    struct side sides[2];
    sp_metric metric;
    VEC(struct compared_function) functions;
    struct design design; /* of the total and the functions */
    struct measure measures[MEASURE_COUNT];
    enum measure_id
        headline; /* the total, or else elapsed time, which functions do not add up to */
};

typedef VEC(struct change) change_vec;

#define SCOPED_COMPARISON SCOPED(comparison_free) struct comparison

/*
 * Filters the profiles, picks the metric, and matches functions. Each side has at least one.
 * `comparison` is all zeros, but for `design.look`.
 */
MUST_USE sp_error *comparison_open(struct comparison *comparison, const profile_vec sides[2],
                                   const struct view_options *options, struct warnings *warnings);
void comparison_free(struct comparison *comparison);

static inline const struct change *total_change(const struct comparison *comparison)
{
    return &comparison->measures[MEASURE_TOTAL].change;
}

static inline bool is_left_out(const struct comparison *comparison, int side,
                               const struct compared_profile *entry, size_t run)
{
    return comparison->measures[MEASURE_TOTAL].sides[side].items[entry->first_group + run].is_odd;
}

/* What a sample adds to its side's mean. */
static inline double cost_per_run(const struct comparison *comparison, int side,
                                  const struct compared_profile *entry, const sp_sample *sample)
{
    return is_left_out(comparison, side, entry, entry->runs.of_labels.items[sample->labels])
               ? 0
               : entry->scale * (double)sample->values[entry->stacks.metric] /
                     comparison->design.shapes[side].runs;
}

struct compared_stack {
    int side;
    const struct compared_profile *entry;
    const uint32_t *frames, *functions; /* innermost first */
    size_t depth;
    double growth; /* its cost per run, which on the base side counts as negative */
};

/* Visits each sample of either side that has a cost. */
MUST_USE sp_error *comparison_each_stack(const struct comparison *comparison,
                                         sp_error *(*visit)(void *, const struct compared_stack *),
                                         void *context);

/* Also declares `side`. */
#define each_profile(entry, comparison)        \
    for (int side = BASE; side <= NEW; side++) \
        vec_each (entry, &(comparison)->sides[side].profiles)

/*
 * A comparison of two sets of runs, the base side and the new side. All costs are means per run,
 * never shares. specs/statistics.md describes the methods.
 *
 *   1. compare      filters the profiles, chooses the metric and fills a `struct comparison`, using
 *                   function_match (identity across builds) and measures (whole-run quantities,
 *                   with call_measures)
 *   2. changes      tests each function; moves marks increases that are only relocated cost
 *   3. regression   attributes the remaining increases to the deepest functions that explain them
 *   4. gate         turns the results and a limit into pass, fail or unsure
 *
 * line_match and line_changes do the same by source line. statistics, student and outliers work on
 * plain numbers. A run that is an outlier in the total is excluded from every function as well. A
 * comparison borrows its profiles.
 */
#pragma once

#include "outliers.h"

#include "libsample/analysis/quality/outcomes.h"
#include "libsample/analysis/report/view.h"
#include "libsample/profile/runs.h"

static inline const char *side_name(int side)
{
    return side == BASE ? "base" : "new";
}

typedef VEC(sp_profile *) profile_vec;

struct compared_profile {
    const sp_profile *profile;
    struct stacks stacks;
    struct runs runs;
    double scale;             /* converts to the comparison's unit */
    id_vec functions;         /* by frame: an index into the comparison's functions */
    size_t first_observation; /* index of its first run among the side's observations */
};

struct side {
    VEC(struct compared_profile) profiles;
    double runs; /* including outliers */
    struct outcomes outcomes;
};

struct compared_function {
    struct row row; /* from the new side, if present there */
    bool is_in[2];
};

enum measure_id {
    MEASURE_TOTAL,
    MEASURE_ELAPSED,
    MEASURE_MAX_RSS,
    SHOWN_MEASURES,
    MEASURE_BLIND_SPOTS = SHOWN_MEASURES, /* filtered out only for lack of a stack or symbol */
    MEASURE_CALLS,                        /* this and the next two are of timed calls */
    MEASURE_P50,
    MEASURE_P99,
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
    bool compares_rates;  /* both sides are intervals, scaled to one length */
    struct design design; /* of the total and the functions */
    struct measure measures[MEASURE_COUNT];
    enum measure_id
        headline; /* what the gate judges: the total, elapsed time, or a measure of calls */
    const char *timed_function; /* of all runs, or NULL */
    struct {
        double all, untimed;
    } calls[2];
    double tracing_cost; /* the most that a tracer on the new side alone may have added to that */
    bool is_filtered;    /* some samples are left out of the totals */
};

enum cost_kind { COST_SELF, COST_INCLUSIVE, COST_KINDS };

typedef VEC(struct change) change_vec;

void comparison_free(struct comparison *comparison);

static inline const struct change *total_change(const struct comparison *comparison)
{
    return &comparison->measures[MEASURE_TOTAL].change;
}

static inline bool is_outlier_run(const struct comparison *comparison, int side,
                                  const struct compared_profile *entry, size_t run)
{
    const observation_vec *runs = &comparison->measures[MEASURE_TOTAL].sides[side];
    return runs->items[entry->first_observation + run].is_outlier;
}

/* A sample's contribution to its side's mean; 0 in an outlier run. */
static inline double cost_per_run(const struct comparison *comparison, int side,
                                  const struct compared_profile *entry, const sp_sample *sample)
{
    return is_outlier_run(comparison, side, entry, entry->runs.of_labels.items[sample->labels])
               ? 0
               : entry->scale * (double)sample->values[entry->stacks.metric] /
                     comparison->design.sides[side].runs;
}

struct compared_stack {
    int side;
    const struct compared_profile *entry;
    const uint32_t *frames, *functions; /* innermost first */
    size_t depth;
    double growth; /* cost per run, negated on the base side */
    size_t sample; /* in the entry's stacks */
};

/* Visits every sample with a nonzero cost, on both sides. */
MUST_USE sp_error *comparison_each_stack(const struct comparison *comparison,
                                         sp_error *(*visit)(void *, const struct compared_stack *),
                                         void *context);

/* Also declares `side`. */
#define each_profile(entry, comparison)        \
    for (int side = BASE; side <= NEW; side++) \
        vec_each (entry, &(comparison)->sides[side].profiles)

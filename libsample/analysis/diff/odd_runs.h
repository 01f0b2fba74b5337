/* A quantity of whole runs, run by run, and the runs that are far slower than their fellows. */
#pragma once

#include "statistics.h"

#include "libsample/base/vec.h"

/* A run, or several that are known only as a sum. */
struct observation {
    double value, runs, sampling_variance;
    bool is_odd;
};

typedef VEC(struct observation) observation_vec;

/* Sets `is_odd`. Fewer than half of a side's runs can be. */
MUST_USE sp_error *odd_runs_mark(observation_vec sides[2]);

/* The counts of a side's runs and groups, less the odd ones. */
struct side_shape usual_shape(const observation_vec *side, double sample_weight);
/* The change between the runs that are not odd. */
struct change usual_change(const observation_vec sides[2], const struct design *design);
/* The growth of the mean with the odd runs in it, but for the new side's slowest; else 0. */
double growth_with_odd_runs(const observation_vec sides[2]);

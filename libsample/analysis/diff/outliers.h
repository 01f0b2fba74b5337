/* Per-run observations, and the detection of slow outliers by median absolute deviation (MAD). */
#pragma once

#include "statistics.h"

#include "libsample/base/vec.h"

/* One run, or the sum of several whose individual values are unknown. */
struct observation {
    double value, runs, sampling_variance;
    bool is_outlier;
};

typedef VEC(struct observation) observation_vec;

/* Sets `is_outlier`, on fewer than half of each side's runs. */
MUST_USE sp_error *outliers_mark(observation_vec sides[2]);

/* Counts a side's runs and observations, excluding outliers. */
struct side_design side_design_of(const observation_vec *side, double sample_weight);
/* Tests the change, excluding outliers. */
struct change test_observations(const observation_vec sides[2], const struct design *design);
/* Growth of the mean with all outliers but the new side's slowest; 0 unless that side has
 * several. */
double growth_with_outliers(const observation_vec sides[2]);

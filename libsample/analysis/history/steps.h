/*
 * Finds the steps in a noisy series that may also drift, as with a daily cycle.
 *
 * At every point and several scales, a line with a jump is fitted to the windows on both sides. The
 * point itself is left out, since a change falls within some interval. Where other days have the
 * same time, their median jump is subtracted: it comes from the cycle's shape, or from a daily job.
 * A jump that two other days repeat is no change, even if the rest lack it.
 *
 * A jump counts if it is large against each of four measures of noise: the sampling error, the
 * series' scatter from point to point, the fit's residuals with their autocorrelation, and the
 * jumps that the same fit finds elsewhere in the series. It must also keep its size in half the
 * window, as that of a curve does not. The strongest are taken first, and silence the windows that
 * contain them.
 */
#pragma once

#include "libsample/base/vec.h"

enum { MIN_STEP_SIDE = 3 }; /* points on each side; anything shorter is a spike */

enum { OTHER_DAYS = 8 };

/* The points at the same time on the nearest other days. */
struct other_days {
    uint32_t count, at[OTHER_DAYS];
};

struct series {
    const double *values;
    const double *weights;               /* the precision of each, above 0; a typical one has 1 */
    const struct other_days *other_days; /* for each */
    size_t count;
    size_t straight_reach; /* for how many points on each side a daily cycle is nearly straight */
    double min_step;       /* smaller ones are of no interest */
    double samples;        /* for a series of shares: behind a typical value; else 0 */
    double significance;   /* the accepted chance of any false step in it */
};

struct step_found {
    size_t at;    /* the first point at the new level */
    size_t slack; /* by how many points that may be off */
    double before, after;
    double strength; /* the jump, in standard errors */
};

typedef VEC(struct step_found) step_vec;

/* Appends them, the strongest first. */
MUST_USE sp_error *steps_find(const struct series *series, step_vec *steps);
/* Reorders the values. */
double median_of(double *values, size_t count);

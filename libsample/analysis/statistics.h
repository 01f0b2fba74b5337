/* Telling a change from noise. specs/statistics.md gives the method. */
#pragma once

#include "libsample/base/common.h"

/* One quantity over one side's runs. A group is a run, or several that are known only as a sum. */
struct series {
    long double sum, squares; /* over the groups: value, and value^2 / runs */
    double sampling_variance; /* of the sum */
};

/* What all the series of one side have in common. */
struct side_shape {
    double runs, groups;
    double sample_weight; /* 0 for exact counts */
};

enum verdict { VERDICT_NOISE, VERDICT_INCREASE, VERDICT_DECREASE };

struct change {
    double base, new; /* means per run */
    double low, high; /* the 95% interval of new - base */
    double p;         /* 1 if there are too few samples to test */
    bool is_tested;
    enum verdict verdict;
};

static inline void series_add(struct series *series, double value, double runs,
                              double sampling_variance)
{
    series->sum += value;
    series->squares += (long double)value * value / runs;
    series->sampling_variance += sampling_variance;
}

/* Fills `changes` for the base and new series of `count` quantities; the last is the total. */
MUST_USE sp_error *judge_changes(const struct series *const series[2],
                                 const struct side_shape shapes[2], size_t count,
                                 struct change *changes);

/* The chance that Student's t lies further from 0 than `t`. */
double student_p(double t, double freedom);
/* The t for which that chance is 5%. */
double student_95(double freedom);

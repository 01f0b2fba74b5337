/* Telling a change from noise. specs/statistics.md gives the method. */
#pragma once

#include "libsample/base/common.h"

enum { BASE, NEW };

/* One quantity over one side's runs. A group is a run, or several that are known only as a sum. */
struct series {
    long double sum, squares;    /* over the groups: value, and value^2 / runs */
    double log_sum, log_squares; /* the same on a logarithmic scale, where groups are runs */
    double sampling_variance;    /* of the sum */
};

/* What all the series of one side have in common. */
struct side_shape {
    double runs, groups;
    double sample_weight; /* 0 for exact counts */
};

/* How the sides were measured. */
struct design {
    struct side_shape shapes[2];
    unsigned look; /* from 1, where runs are added until there is an answer; else 0 */
};

enum verdict { VERDICT_NOISE, VERDICT_INCREASE, VERDICT_DECREASE };

struct change {
    double base, new; /* means per run */
    double low, high; /* a 95% interval of new - base; it holds 0 just if the verdict is noise */
    double error;     /* the standard error of new - base */
    double p;         /* 1 if there are too few samples to test */
    bool is_tested;
    enum verdict verdict;
};

static inline double growth_of(const struct change *change)
{
    return change->new - change->base;
}

/* With one group a side, only sampling error is known. */
static inline bool sees_spread(const struct design *design)
{
    return design->shapes[BASE].groups > 1 || design->shapes[NEW].groups > 1;
}

/* A group in which the quantity is 0 need not be added. */
void series_add(struct series *series, const struct design *design, double value, double runs,
                double sampling_variance);

/* For a quantity of whole runs, such as the total. */
struct change judge_whole(const struct series *base, const struct series *new,
                          const struct design *design);
/* For `count` parts, which share one allowance for false alarms. */
MUST_USE sp_error *judge_parts(const struct series *base, const struct series *new, size_t count,
                               const struct design *design, struct change *changes);

/* Significance tests and confidence intervals. specs/statistics.md describes the methods. */
#pragma once

#include "libsample/base/common.h"

enum { BASE, NEW };

/* Sufficient statistics of one quantity on one side. An observation is a run or a sum of runs. */
struct series {
    long double sum, squares;    /* of each observation's value, and value^2 / runs */
    double log_sum, log_squares; /* the same on a log scale, if no observation is a sum */
    double sampling_variance;    /* of the sum */
};

/* What all series of one side have in common. */
struct side_design {
    double runs, observations;
    double sample_weight; /* 0 for exact counts */
};

/* The experimental design. */
struct design {
    struct side_design sides[2];
    unsigned stage; /* of a sequential test, from 1; 0 for a fixed number of runs */
};

enum verdict { VERDICT_NOISE, VERDICT_INCREASE, VERDICT_DECREASE };

struct change {
    double base, new; /* means per run */
    double low, high; /* 95% confidence interval of new - base; contains 0 iff noise */
    double error;     /* the standard error of new - base */
    double p;         /* 1 if there are too few samples to test */
    bool is_tested;
    enum verdict verdict;
};

static inline double growth_of(const struct change *change)
{
    return change->new - change->base;
}

/* With one observation per side, only the sampling variance is known. */
static inline bool has_run_variance(const struct design *design)
{
    return design->sides[BASE].observations > 1 || design->sides[NEW].observations > 1;
}

/* Adds one observation. Those with a value of 0 may be skipped. */
void series_add(struct series *series, const struct design *design, double value, double runs,
                double sampling_variance);

/* Tests a single whole-run quantity, such as the total. */
struct change test_single(const struct series *base, const struct series *new,
                          const struct design *design);
/* Tests `count` quantities together, controlling the family-wise error rate. */
MUST_USE sp_error *test_family(const struct series *base, const struct series *new, size_t count,
                               const struct design *design, struct change *changes);

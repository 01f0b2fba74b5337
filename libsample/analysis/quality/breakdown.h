/* How much of a report's total lies in each run, state and binary that a warning may be about. */
#pragma once

#include "libsample/analysis/select/stacks.h"

/* All are percentages of the total. */
struct breakdown {
    double running, runnable; /* without a `state` label, a sample is running */
    double denied_waits;      /* whose stacks the user was not allowed to read */
    double without_run;
    struct interner runs;
    VEC(double) of_run;     /* by id in `runs` */
    VEC(double) of_mapping; /* with a frame anywhere in the stack */
};

MUST_USE sp_error *breakdown_measure(const struct stacks *stacks, struct breakdown *shares);
void breakdown_free(struct breakdown *shares);

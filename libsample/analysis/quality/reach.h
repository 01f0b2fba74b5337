/* How much of a report's total lies in each run, state and binary that a warning may be about. */
#pragma once

#include "libsample/analysis/select/stacks.h"

/* All are percentages of the total. */
struct reach {
    double running, runnable; /* without a `state` label, a sample is running */
    double unseen_waits;
    double without_run;
    struct interner runs;
    VEC(double) of_run;
    VEC(double) of_mapping; /* with a frame anywhere in the stack */
};

#define SCOPED_REACH SCOPED(reach_free) struct reach

MUST_USE sp_error *reach_measure(const struct stacks *stacks, struct reach *reach);
double reach_of_run(const struct reach *reach, const char *run, size_t size);
void reach_free(struct reach *reach);

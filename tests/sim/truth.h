/* Where each nanosecond and each byte of a run went. */
#pragma once

#include "machine.h"

struct amounts {
    int64_t cpu, wall;
    int64_t in_kernel;                 /* of `cpu` */
    int64_t stolen, runnable, blocked; /* the rest of `wall` */
    int64_t on_lock;                   /* blocked on a mutex, or woken from that */
    int64_t holding;                   /* with a mutex */
    int64_t on_path;                   /* of the chain of wake-ups that leads to the run's end */
    int64_t allocated, allocations, in_use, at_peak;
    int64_t longest_step;
    int64_t gain; /* from halving it; only another run can tell */
};

struct truth {
    struct amounts of[FUNCTION_COUNT], total;
    int64_t elapsed;
};

struct truth truth_of(const struct run *run);

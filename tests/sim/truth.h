/* The ground truth: a run's exact time and memory, by function. */
#pragma once

#include "machine.h"

struct amounts {
    int64_t cpu, wall;
    int64_t in_kernel;                 /* part of `cpu` */
    int64_t stolen, runnable, blocked; /* the rest of `wall` */
    int64_t on_lock;                   /* blocked on a mutex, or woken and not yet running */
    int64_t holding;                   /* while holding a mutex */
    int64_t on_path;                   /* on the chain of wake-ups that leads to the run's end */
    int64_t allocated, allocations, in_use, at_peak;
    int64_t longest_step;
    int64_t gain; /* elapsed time saved by halving the function; requires a second run */
};

struct truth {
    struct amounts by_function[FUNCTION_COUNT], total;
    int64_t elapsed;
};

struct truth truth_of(const struct run *run);

/*
 * A kernel and its CPUs, which run a program and note every change of its threads. Nothing here
 * knows of a profiler: the truth and each engine's events are all read from those changes.
 *
 * Runnable threads share one queue and take turns in slices. A thread that wakes gets an idle CPU
 * after some latency, or else may preempt another. As in glibc, an unlock only wakes a waiter,
 * which then competes for the mutex anew.
 */
#pragma once

#include "program.h"

#define RUN_START_NS (1000 * NS_PER_S)

struct machine {
    uint64_t seed;
    uint32_t cpus;
    uint32_t rivals;     /* busy threads of other programs */
    double stolen_share; /* of the time, a hypervisor has each CPU */
};

enum change_kind {
    CHANGE_BIRTH, /* `other` is its parent, or NO_ID */
    CHANGE_RUNS,
    CHANGE_NEXT_STEP, /* it has done one, and `other` is the position of the next */
    CHANGE_PREEMPTED,
    CHANGE_BLOCKS,
    CHANGE_WOKEN, /* by `other`, or by a timer if that is NO_ID */
    CHANGE_STOLEN,
    CHANGE_RETURNED,
    CHANGE_EXIT,
};

/* A thread has the number of its task. */
struct change {
    int64_t time;
    uint32_t thread, other;
    uint16_t kind, cpu;
};

struct run {
    const struct program *program;
    struct machine machine;
    VEC(struct change) changes; /* in order of time */
};

/* The run borrows the program. */
struct run machine_run(struct machine machine, const struct program *program);
void run_free(struct run *run);

static inline int64_t run_end(const struct run *run)
{
    return vec_last(&run->changes)->time;
}

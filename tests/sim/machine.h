/*
 * A model kernel that runs a program and logs each change of a thread's state.
 *
 * Runnable threads share one run queue and get round-robin time slices. A woken thread gets an idle
 * CPU after some latency; if there is none, it may preempt another thread. As in glibc, an unlock
 * only wakes a waiter, which then competes for the mutex again.
 */
#pragma once

#include "program.h"

#define RUN_START_NS (1000 * NS_PER_S)

struct machine {
    uint64_t seed;
    uint32_t cpus;
    uint32_t rivals;     /* busy threads of other programs */
    double stolen_share; /* the fraction of each CPU's time that a hypervisor steals */
};

enum change_kind {
    CHANGE_STARTED, /* `other` is its parent, or NO_ID */
    CHANGE_RUNS,
    CHANGE_NEXT_STEP, /* a step finished; `other` is the index of the next */
    CHANGE_PREEMPTED,
    CHANGE_BLOCKS,
    CHANGE_WOKEN, /* by `other`, or by a timer if that is NO_ID */
    CHANGE_STOLEN,
    CHANGE_RETURNED,
    CHANGE_EXIT,
};

/* Threads are identified by the index of their task. */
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

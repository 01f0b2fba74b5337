/* The state of all threads at one instant, reconstructed by replaying a run's changes. */
#pragma once

#include "machine.h"

enum { FIRST_TID = 100 };

enum activity { NOT_STARTED, WOKEN, RUNNING, STOLEN, PREEMPTED, BLOCKED, EXITED };

/* As in /proc/TID/schedstat, a wait for a CPU is counted only when it ends. */
struct schedstat {
    int64_t on_cpu_ns, runnable_ns, slices;
};

struct thread_snapshot {
    enum activity activity;
    const struct step *step;
    uint32_t pid, tid, cpu;
    int64_t since;              /* the last change of activity or step */
    int64_t blocked_at;         /* when it last blocked */
    bool has_blocked;           /* in this step */
    struct schedstat schedstat; /* up to `since` */
};

struct run_snapshot {
    const struct program *program;
    struct thread_snapshot *threads;
    uint32_t holders[MAX_OBJECTS];  /* the tid that holds each mutex, or 0 */
    bool is_contended[MAX_OBJECTS]; /* as in the futex word: an unlock will wake a waiter */
};

void snapshot_start(struct run_snapshot *snapshot, const struct program *program);
void snapshot_apply(struct run_snapshot *snapshot, const struct change *change);
void snapshot_free(struct run_snapshot *snapshot);

struct schedstat schedstat_at(const struct thread_snapshot *thread, int64_t time);
bool step_is_in_kernel(const struct step *step);

static inline bool is_alive(const struct thread_snapshot *thread)
{
    return thread->activity != NOT_STARTED && thread->activity != EXITED;
}

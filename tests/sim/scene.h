/* What all threads of a run are doing at one instant. It is moved on by the run's changes. */
#pragma once

#include "machine.h"

enum { FIRST_TID = 100 };

enum activity { UNBORN, WOKEN, RUNNING, STOLEN, PREEMPTED, BLOCKED, EXITED };

/* As in /proc/TID/schedstat: a wait for a CPU counts only once it is over. */
struct schedstat {
    int64_t on_cpu_ns, runnable_ns, slices;
};

struct live_thread {
    enum activity activity;
    const struct step *step;
    uint32_t pid, tid, cpu;
    int64_t since;              /* of its activity and step */
    int64_t blocked_at;         /* the last time */
    bool has_blocked;           /* in this step */
    struct schedstat schedstat; /* up to `since` */
};

struct scene {
    const struct program *program;
    struct live_thread *threads;
    uint32_t holders[MOST_OBJECTS];  /* the tid that holds each mutex, or 0 */
    bool is_contended[MOST_OBJECTS]; /* as its word says: its release will wake a waiter */
};

void scene_start(struct scene *scene, const struct program *program);
void scene_apply(struct scene *scene, const struct change *change);
void scene_free(struct scene *scene);

struct schedstat schedstat_at(const struct live_thread *thread, int64_t time);
bool step_is_in_kernel(const struct step *step);

static inline bool is_alive(const struct live_thread *thread)
{
    return thread->activity != UNBORN && thread->activity != EXITED;
}

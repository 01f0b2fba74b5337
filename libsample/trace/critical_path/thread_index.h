/* Lookups over a finished history: when threads blocked and exited, and which were awake. */
#pragma once

#include "history.h"

struct waker {
    uint32_t thread; /* NO_ID for an external cause */
    uint32_t activity;
    int64_t at;
    bool is_guess;
};

struct block {
    uint64_t time;
    uint32_t thread;
};

struct thread_index {
    const struct history *history;
    int64_t end;
    VEC(struct block) blocks, exits; /* sorted by time; `blocks` includes the exits */
    VEC(int64_t) awake_ns;           /* by thread */
    id_vec initiators;               /* see exit_initiators_find() */
    id_vec ended_process;            /* the inverse of `initiators` */
    struct int_map thread_counts;    /* by pid */
};

/* Also fills in the history's unsampled waits from similar sampled ones. */
MUST_USE sp_error *thread_index_build(struct thread_index *index, struct history *history,
                                      int64_t end);
void thread_index_free(struct thread_index *index);
uint32_t creator_of(const struct history *history, uint32_t thread);
/* Whether the thread was cut off by its process's exit, or by the end of the recording. */
bool is_killed(const struct thread_index *index, uint32_t thread);
/* Makes `thread` the waker. False unless it was awake between the wait's start and `time`. */
bool waker_from(const struct thread_index *index, uint32_t thread, const struct thread_wait *wait,
                int64_t time, struct waker *waker);

/* The share of its lifetime for which a thread is awake. */
static inline double duty_cycle(const struct thread_index *index, uint32_t id)
{
    const struct thread_history *thread = &index->history->threads.items[id];
    return (double)(index->awake_ns.items[id] + 1) /
           (double)MAX(MIN(thread->exited, index->end) - thread->created, 1);
}

/*
 * Which thread ended a wait: by the kernel's word, by what was waited for, or else by inference
 * from who ran and blocked at the time. specs/sampling.md has the method.
 */
#pragma once

#include "inference.h"

#define SHORTEST_DELAY_NS (50 * NS_PER_US)

struct waker {
    uint32_t life; /* NO_ID for the outside world */
    uint32_t turn; /* in which it was awake */
    int64_t at;
    bool is_guess;
};

struct block {
    uint64_t time;
    uint32_t life;
};

struct wakers {
    const struct history *history;
    int64_t end;

    VEC(struct block) blocks, deaths; /* by time; the first includes the second */
    VEC(int64_t) awake_ns;            /* by life */
    id_vec enders;                    /* see enders_find() */
    id_vec ended_process; /* by life: the main thread of the process that it ended, or NO_ID */
    struct int_map thread_counts;
    struct inference inference;
};

/* `end` is that of the history. Waits that were not seen take after the like of them that were. */
MUST_USE sp_error *wakers_start(struct wakers *wakers, struct history *history,
                                const struct work *work, int64_t end);
void wakers_free(struct wakers *wakers);

MUST_USE sp_error *waker_find(struct wakers *wakers, uint32_t life, uint32_t wait, bool asks_kernel,
                              struct waker *waker);
/* The thread that started another. */
struct waker waker_of_birth(const struct wakers *wakers, uint32_t life);

/* Whether it was cut off by the end of its process, or of the recording. */
bool is_killed(const struct wakers *wakers, uint32_t life);

/* For inference.c: false unless the life was awake between the start of the wait and `time`. */
bool waker_from(const struct wakers *wakers, uint32_t life, const struct past_wait *wait,
                int64_t time, struct waker *waker);

/* The share of a life for which it is awake. */
static inline double duty_of(const struct wakers *wakers, uint32_t id)
{
    const struct life *life = &wakers->history->lives.items[id];
    return (double)(wakers->awake_ns.items[id] + 1) /
           (double)MAX(MIN(life->died, wakers->end) - life->born, 1);
}

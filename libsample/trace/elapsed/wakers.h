/*
 * Which thread ended a wait: by the kernel's word, by what was waited for, or else by inference
 * from who ran and blocked at the time. specs/sampling.md has the method.
 */
#pragma once

#include "history.h"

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

struct partner {
    uint32_t life;
    double count; /* of the waits that it is thought to have ended */
};

struct candidate {
    struct waker waker;
    double likelihood;
};

typedef VEC(struct partner) partner_vec;
typedef VEC(struct candidate) candidate_vec;

struct wakers {
    const struct history *history;
    int64_t end;
    id_vec last_turn; /* by life: no later one can be a waker's any more */

    VEC(struct block) blocks, deaths; /* by time; the first includes the second */
    VEC(double) duties;               /* by life: the share of it for which it is awake */
    id_vec busiest, earlier_namesake;
    id_vec ended_process; /* by life: the main thread of the process that it ended, or NO_ID */
    struct int_map thread_counts, habit_ids;
    VEC(partner_vec) habits; /* of a life at one stack */
    id_vec pool;
    candidate_vec candidates;
};

/* `end` is that of the history. Waits that were not seen take after the like of them that were. */
MUST_USE sp_error *wakers_start(struct wakers *wakers, struct history *history, int64_t end);
void wakers_free(struct wakers *wakers);

/* The wait is taken to end at `time`, if it goes on after that. */
MUST_USE sp_error *waker_find(struct wakers *wakers, uint32_t life, uint32_t wait, int64_t time,
                              bool asks_kernel, struct waker *waker);
/* The thread that started another. */
struct waker waker_of_birth(const struct wakers *wakers, uint32_t life, int64_t time);

/* For inference.c: false unless the life was awake between the start of the wait and `time`. */
bool waker_from(const struct wakers *wakers, uint32_t life, const struct past_wait *wait,
                int64_t time, struct waker *waker);
MUST_USE sp_error *waker_infer(struct wakers *wakers, uint32_t life, const struct past_wait *wait,
                               int64_t time, struct waker *waker);

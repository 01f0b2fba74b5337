/*
 * Which thread ended a wait, where nothing tells. A waker runs just before the wake-up, and often
 * blocks just then. So each candidate is placed by its lead, the time from the wake-up until it
 * blocks, and is weighed by how seldom chance would put it there. All waits at one place in one
 * kind of thread are judged together: which kind of thread ends them, and with what lead, is
 * learned by expectation and maximisation. Threads are of one kind if they have the same main route
 * (work.h).
 */
#pragma once

#include "work.h"

struct waker;
struct wakers;

/* Each class of leads is four times as wide as the next nearer to 0. */
enum { LEAD_ZERO = 5, LEAD_GOES_ON = LEAD_ZERO + 3, LEAD_CLASSES };

/* The waits that one kind of thread is thought to have ended. */
struct partner {
    uint32_t kind;
    double count, by_lead[LEAD_CLASSES];
};

struct lesson {
    uint32_t life, wait;
};

/* All waits at one place. */
struct habit {
    size_t wait_count, passed;
    int64_t last_end;
    VEC(struct lesson) lessons; /* an even sample of them; empty once they are learned */
    VEC(struct partner) partners;
};

struct candidate {
    uint32_t life, turn; /* NO_ID for the outside world */
    int64_t at;
    uint32_t partner, lead;
    double surprise; /* 1 over the chance that it would have this lead anyway */
};

/* All zeros is an empty one. */
struct inference {
    const struct work *work;
    double lead_priors[LEAD_CLASSES];
    struct interner habit_keys;
    VEC(struct habit) habits;
    id_vec regulars;     /* candidates for every wait: all lives, or the busiest of each kind */
    VEC(bool) is_driven; /* by life: it waits for more than clocks and locks */
    id_vec pool;
    VEC(struct candidate) candidates;
};

MUST_USE sp_error *inference_start(struct wakers *wakers, const struct work *work);
void inference_free(struct inference *inference);
/* `is_ruled_out` is by life, or NULL. */
MUST_USE sp_error *waker_infer(struct wakers *wakers, uint32_t life, const struct past_wait *wait,
                               int64_t time, const bool *is_ruled_out, struct waker *waker);

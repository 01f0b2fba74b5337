/*
 * Infers which thread ended a wait when there is no direct evidence.
 *
 * A waker runs just before the wake-up, and often blocks right after it. So each candidate is
 * classified by its *lead*, the time from the wake-up until it blocks, and weighted by how unlikely
 * that lead is by chance. All waits at one stack in one kind of thread form a group.
 * Expectation-maximization learns which kind of thread ends a group's waits, and with what lead.
 * Threads are of the same kind if they have the same main call path (work.h).
 */
#pragma once

#include "thread_index.h"
#include "work.h"

/* Lead classes widen by a factor of four with each step away from LEAD_ZERO. */
enum { LEAD_ZERO = 5, LEAD_RUNNING = LEAD_ZERO + 3, LEAD_CLASSES };

/* The expected number of a group's waits that one kind of thread ended. */
struct waker_model {
    uint32_t kind;
    double count, by_lead[LEAD_CLASSES];
};

struct wait_ref {
    uint32_t thread, wait;
};

struct wait_group {
    size_t wait_count, visited;
    int64_t last_end;
    VEC(struct wait_ref) training; /* an evenly spaced subset; freed after training */
    VEC(struct waker_model) models;
};

struct candidate {
    uint32_t thread, activity; /* NO_ID for an external cause */
    int64_t at;
    uint32_t model, lead;
    double likelihood; /* 1 / the probability of this lead by chance */
};

struct inference {
    const struct thread_index *index;
    const struct work *work;
    double lead_priors[LEAD_CLASSES];
    struct interner group_keys;
    VEC(struct wait_group) groups;
    id_vec shortlist;       /* candidates for every wait: all threads, or each kind's busiest */
    VEC(bool) is_dependent; /* by thread: it waits for more than timers and locks */
    id_vec pool;            /* the threads considered for the current wait */
    id_vec kind_counts;     /* its candidates, by model */
    VEC(struct candidate) candidates;
};

MUST_USE sp_error *inference_start(struct inference *inference, const struct thread_index *index,
                                   const struct work *work);
void inference_free(struct inference *inference);
/* `is_ruled_out` is indexed by thread, or NULL. */
MUST_USE sp_error *waker_infer(struct inference *inference, uint32_t thread,
                               const struct thread_wait *wait, int64_t time,
                               const bool *is_ruled_out, struct waker *waker);

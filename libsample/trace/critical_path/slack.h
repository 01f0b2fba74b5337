/*
 * For each turn of each thread, the chain of work that leads up to it.
 *
 * While a thread waits, the chain is in the thread that ends the wait. The question is the time
 * before the wait: did the waker's work hold up the run then, or the waiter's own? Slack decides.
 * It is the time for which the waiter has stood idle at this place since its chain was last the
 * waker's, and so the most that a faster waker could gain. If that is a real share of the time
 * since the two chains parted, the waker was the slower, and its chain goes on. If not, both were
 * busy all along and have only brushed, as at a briefly held resource or when a thread is told to
 * stop; the waiter's own chain goes on.
 *
 * A lock is such a resource however long the wait, since its order of owners changes with their
 * speed. And between two threads that do the same work there is nothing to decide.
 */
#pragma once

#include "wakers.h"
#include "work.h"

/* A turn, and the wait before it. */
struct link {
    uint32_t life, turn;
    uint32_t waker;   /* the link that ended the wait or started the thread, or NO_ID */
    uint32_t earlier; /* the link in which the chain is before `since`, or NO_ID */
    int64_t woken_at, since;
    int64_t slept;            /* the time that the chain has spent in waits that no thread ended */
    uint32_t depth, shortcut; /* far back in the chain, for searching it */
    bool has_guessed_waker;
    bool is_tie; /* the waker's chain is about as long, and is only taken not to matter */
};

/* All zeros is an empty set. */
struct chains {
    VEC(struct link) links;
    id_vec first_link; /* by life */
    VEC(bool) is_told; /* by life: a wait for its end was a tie */
};

MUST_USE sp_error *chains_build(struct chains *chains, struct wakers *wakers,
                                const struct work *work);
void chains_release(struct chains *chains);
/* Whether its last two sleeps were at the same place. */
bool polls(const struct life *life);
/* Whether a life ended so close to a wait for it, or to the `end`, that it may have been told to.
 */
bool chains_end_in_tie(const struct chains *chains, const struct life *life, uint32_t id,
                       int64_t end);
/* The link in which the chain of `link` is at `time`, or NO_ID. */
uint32_t chain_at(const struct chains *chains, uint32_t link, int64_t time);

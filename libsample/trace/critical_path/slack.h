/*
 * The dependency graph: for each activity of each thread, the chain of work that leads to it.
 *
 * During a wait, the chain is in the waker. Before the wait, it is either the waker's or the
 * waiter's own, and slack decides. Slack is the time that the waiter has been idle at this stack
 * since its chain last followed a waker, and so the most that a faster waker could gain.
 *
 * If the slack is a significant share of the time since the two chains diverged, the waker was the
 * slower, and its chain is critical. Otherwise it is a *tie*: both were busy throughout, as with a
 * briefly held resource or a request to stop, and the waiter's chain is kept. It is also kept for
 * any lock wait, since the order of a lock's holders changes with their speed. Between threads that
 * do the same work the choice does not matter, and the waker's is taken.
 */
#pragma once

#include "wakers.h"

/* An activity, and the wait before it. */
struct chain_node {
    uint32_t thread, activity;
    uint32_t waker;       /* the node that ended the wait or created the thread, or NO_ID */
    uint32_t predecessor; /* the chain's node before `since`, or NO_ID */
    int64_t woken_at, since;
    int64_t slept;        /* the chain's total time in waits that no thread ended */
    uint32_t depth, skip; /* `skip` points far back in the chain, for searching */
    bool has_guessed_waker;
    bool is_tie; /* the waker's chain is about as long, and is only assumed not to matter */
};

struct activity_graph {
    VEC(struct chain_node) nodes;
    id_vec first_node;      /* by thread */
    VEC(bool) exits_in_tie; /* by thread: a wait for its exit was a tie */
};

MUST_USE sp_error *activity_graph_build(struct activity_graph *graph, struct inference *inference);
void activity_graph_free(struct activity_graph *graph);
/* Whether the thread's last two sleeps were at the same stack. */
bool polls(const struct thread_history *thread);
/* Whether a thread exited so close to a wait for it, or to `end`, that it may have been told to. */
bool exited_in_tie(const struct activity_graph *graph, const struct thread_history *thread,
                   uint32_t id, int64_t end);
/* The node that the chain of `node` is in at `time`, or NO_ID. */
uint32_t chain_at(const struct activity_graph *graph, uint32_t node, int64_t time);

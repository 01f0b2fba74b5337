/*
 * Which samples were taken while their thread held a contended lock. They get the label `holds`.
 *
 * A thread that stands still can neither take a lock nor release it, so one reading of the owner
 * settles a whole wait, or a sample for which ptrace has stopped the thread. A sample of a running
 * thread must lie between two readings with the same owner. That owner could have let go and come
 * back in between, but a contended lock wakes a waiter when it is released, and none may have
 * woken. The waiter that does wake is taken for the next owner, for the next reading to confirm;
 * where the lock keeps no owner, it is enough that the lock is still contended.
 */
#pragma once

#include "ledger.h"
#include "libsample/trace/address_space/processes.h"

struct watched_lock {
    uint32_t pid;
    uint64_t address;
    uint32_t holder; /* 0 if it is not known */
    int64_t held_at; /* the latest time at which that was so */
    int64_t read_at;
};

/* The last lock that a thread was seen to wait for. */
struct lock_waiter {
    uint64_t address;
    bool is_blocked, is_in_that_wait;
};

/* A sample that the next reading may show to be within a hold. */
struct pending_sample {
    uint32_t tid;
    struct entry entry;
};

/* All zeros, with the pointers set, is an empty one. */
struct holds {
    struct ledger *ledger;
    struct processes *processes;
    VEC(struct watched_lock) locks;
    KEYED(struct lock_waiter) waiters;
    VEC(struct pending_sample) pending;
    int64_t last_block_at; /* of any thread */
};

/* Takes each event before the ledger does. If it keeps a sample, it pays that later itself. */
MUST_USE sp_error *holds_apply(struct holds *holds, const struct event *event,
                               struct aggregate_key key, bool *keeps);
/* Pays all that it has kept. */
MUST_USE sp_error *holds_settle(struct holds *holds);
void holds_free(struct holds *holds);

/*
 * Adds the label `holds` to samples taken while their thread held a contended lock.
 *
 * A blocked or stopped thread can neither acquire nor release a lock, so one reading of the owner
 * covers a whole wait, or a ptrace sample. A sample of a running thread must lie between two
 * readings with the same owner, and no waiter may have woken in between: releasing a contended lock
 * wakes one. A waiter that wakes is presumed to be the next owner until the next reading confirms
 * it. For a lock that records no owner, continued contention is the confirmation.
 */
#pragma once

#include "ledger.h"

#include "libsample/trace/address_space/processes.h"

struct watched_lock {
    uint32_t pid;
    uint64_t address;
    uint32_t holder; /* 0 if unknown */
    int64_t held_at; /* the latest time at which `holder` had the lock */
    int64_t read_at;
};

/* The lock that a thread was last sampled waiting for. */
struct lock_waiter {
    uint64_t address;
    enum {
        WAITER_NOT_WAITING,
        WAITER_MAY_BE_WAITING, /* in an unsampled wait, or one that can time out */
        WAITER_WAITING,        /* only the lock's release can wake it */
    } state;
};

/* A sample that the next reading may show to be within a hold. */
struct pending_sample {
    uint32_t tid;
    struct entry entry;
};

struct holds {
    struct ledger *ledger;
    struct processes *processes;
    VEC(struct watched_lock) locks;
    KEYED(struct lock_waiter) waiters;
    VEC(struct pending_sample) pending;
    int64_t last_block_at; /* of any thread */
};

/* Call before ledger_apply(). Sets *defers if it takes a sample, which it then charges itself. */
MUST_USE sp_error *holds_apply(struct holds *holds, const struct event *event,
                               struct aggregate_key key, bool *defers);
/* Charges all deferred samples. */
MUST_USE sp_error *holds_flush(struct holds *holds);
void holds_free(struct holds *holds);

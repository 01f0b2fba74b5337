/*
 * Identifies the lock behind a futex, and its holder. A futex is a bare word, so both are inferred
 * from the call's arguments and the surrounding memory. Recently contended locks are tracked, so
 * that their holders can be read at any time.
 */
#pragma once

#include "thread_ids.h"

#include "libsample/record/syscalls/system_call.h"
#include "libsample/record/task_table.h"

struct contended_lock {
    uint32_t pid, waiter; /* the thread through which memory is read */
    struct wait_target wait_target;
    uint64_t futex;
    uint32_t expected;    /* the futex value while a thread waits */
    int64_t contended_at; /* when that value was last seen */
    struct lock_state {
        uint32_t holder; /* 0 if none, or if the lock records no owner */
        bool is_contended;
    } state;
    int64_t changed_at;
};

/* Zero-initialize. Without a `task_table`, only a waiter's own process can hold its lock. */
struct futexes {
    const struct task_table *task_table;
    struct thread_ids ids;
    VEC(struct contended_lock) locks;
};

/* Fills in all but the timeout. */
MUST_USE sp_error *futex_read(struct futexes *futexes, uint32_t pid, uint32_t tid,
                              const struct system_call *call, struct wait_target *wait_target);
/* 0 if the lock is free or records no owner. */
uint32_t futex_read_holder(struct futexes *futexes, uint32_t pid, uint32_t tid,
                           const struct wait_target *wait_target);
/* Rereads a lock's `state` and posts it. */
MUST_USE sp_error *futexes_post_reading(struct futexes *futexes, struct contended_lock *lock,
                                        struct recorder *recorder);
/* Drops the locks that have not been contended recently. */
void futexes_expire(struct futexes *futexes, int64_t now);
void futexes_free(struct futexes *futexes);

/* The delay before rereading a lock whose holder is running. The parts of a hold before its first
 * reading and after its last are lost, so the delay is an eighth of the hold so far. */
static inline int64_t lock_reading_delay(int64_t unchanged_ns)
{
    return MIN(MAX(unchanged_ns / 8, 100 * NS_PER_US), NS_PER_MS);
}

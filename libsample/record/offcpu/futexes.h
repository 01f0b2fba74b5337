/*
 * What a futex is part of, and who holds it. A futex is a bare word, so that is told by the call's
 * arguments and by the words around it. Locks that were waited for lately are remembered, so that
 * their holders can be read at any time.
 */
#pragma once

#include "thread_ids.h"

#include "libsample/record/roster.h"

struct system_call {
    long number; /* -1 outside one */
    uint64_t arguments[6];
    uint64_t sp; /* 0 if it is not known */
};

struct contended_lock {
    uint32_t pid, waiter; /* through whose memory it is read */
    struct awaited awaited;
    uint64_t futex;
    uint32_t expected;    /* what that word holds while a thread sleeps on it */
    int64_t contended_at; /* the last time that it was seen so */
    struct lock_state {
        uint32_t holder; /* 0 if it has none, or does not tell */
        bool is_contended;
    } state;
    int64_t changed_at;
};

/* All zeros, with `roster` set, is a fresh one. */
struct futexes {
    const struct roster *roster;
    struct thread_ids ids;
    VEC(struct contended_lock) locks;
};

/* Fills in all but the timeout. */
MUST_USE sp_error *futex_read(struct futexes *futexes, uint32_t pid, uint32_t tid,
                              const struct system_call *call, struct awaited *awaited);
/* 0 if the lock has no holder, or does not tell. */
uint32_t futex_read_holder(struct futexes *futexes, uint32_t pid, uint32_t tid,
                           const struct awaited *awaited);
/* Reads a lock's `state` afresh, and posts it. */
MUST_USE sp_error *futexes_post_reading(struct futexes *futexes, struct contended_lock *lock,
                                        struct recorder *recorder);
/* Forgets the locks that nobody has waited for in a while. */
void futexes_expire(struct futexes *futexes, int64_t now);
void futexes_free(struct futexes *futexes);

/*
 * The time until a lock whose holder runs should be read again. The ends of a hold are lost, as
 * they lie outside its readings, so these come eight times as often as its length so far.
 */
static inline int64_t lock_reading_delay(int64_t unchanged_ns)
{
    return MIN(MAX(unchanged_ns / 8, 100 * NS_PER_US), NS_PER_MS);
}

/* Each thread's lifetime, waits and CPU slices: the input of the critical path. */
#pragma once

#include "libsample/base/keyed.h"
#include "libsample/trace/accounting/aggregates.h"
#include "libsample/trace/events/event.h"

#define STILL_OPEN INT64_MAX
/*
 * The latency from one thread's action, such as a wake-up or an exit, until the thread that waits
 * for it runs. These are the tolerances for matching the two: times closer than the minimum are
 * simultaneous, the typical value suggests a cause, and the maximum still permits one.
 */
#define MIN_LATENCY_NS (50 * NS_PER_US)
#define TYPICAL_LATENCY_NS (5 * NS_PER_MS)
#define MAX_LATENCY_NS (50 * NS_PER_MS)

struct thread_wait {
    int64_t start, end;
    int64_t woken_by;         /* an upper bound on the wake-up time; 0 if only `end` is known */
    struct aggregate_key key; /* valid if `is_sampled` */
    uint32_t peer;            /* see struct wait_target; for a lock, its last known holder */
    uint32_t waker;           /* the tid that the kernel reported, at `woken_by`; else 0 */
    uint32_t margin_ns;       /* the uncertainty of `start` and `end` */
    uint32_t period_ns;       /* of the off-CPU samples; 0 without switch records */
    float chance;             /* see struct wait_event */
    uint8_t kind;             /* an enum wait_kind */
    bool is_sampled;
    bool may_end_alone; /* it may have ended without any other thread's action */
    bool is_sleep, is_for_lock, has_timed_out;
    bool is_peer_certain; /* `peer` held the lock until the wait ended */
};

/* An interval during which a thread was on a CPU. */
struct cpu_slice {
    int64_t start, end;
    uint32_t cpu, thread;
};

struct thread_history {
    uint32_t pid, tid, parent_pid;
    uint32_t parent, previous_with_tid; /* indices into `threads`, or NO_ID */
    int64_t created, exited;
    VEC(struct thread_wait) waits; /* sorted, and never overlapping */
    VEC(struct cpu_slice) slices;  /* likewise; estimated from samples if there are no switches */
    int64_t unknown_since;         /* 0 once it is known whether the thread is waiting */
    int64_t times_out_at;          /* the deadline of its latest wait; 0 for none */
    uint32_t lock;                 /* the `holders` key of its latest sampled wait's lock, or 0 */
    enum { EXIT_CALL_NONE, EXIT_CALL_THREAD, EXIT_CALL_PROCESS } exit_call; /* if reported */
    enum { KILLER_UNKNOWN, KILLER_NONE, KILLER_SIBLING } killer; /* from EVENT_EXIT_STATUS */
    bool was_spinning;                                           /* at its latest sample */
};

struct lock_holder {
    uint32_t tid;
    bool was_read; /* otherwise it is only known to have been woken from a wait for the lock */
    uint32_t previous;
};

struct history {
    VEC(struct thread_history) threads;
    struct int_map latest;             /* by tid: the index of its latest thread */
    struct int_map creators;           /* by tid: its creator's tid */
    KEYED(struct lock_holder) holders; /* by a hash of the pid and the address */
    size_t size;                       /* the number of waits and slices */
    int64_t offcpu_period; /* shorter waits are sampled only by chance; 0 if all are sampled */
    bool has_switches;
    bool has_wakers; /* the kernel reports wake-ups */
};

/* `key` is the sample's, if the event is one. A sample that `spins` is a wait on a CPU. */
MUST_USE sp_error *history_apply(struct history *history, const struct event *event,
                                 struct aggregate_key key, bool spins);
/* Discards everything except the live threads and their current waits. */
MUST_USE sp_error *history_trim(struct history *history, int64_t now);
void history_free(struct history *history);
/* The index of the thread that had this tid at that time, or NO_ID. */
uint32_t history_thread_at(const struct history *history, uint32_t tid, int64_t time);

/* Activity n precedes wait n. The last activity follows the last wait. */
static inline int64_t activity_start(const struct thread_history *thread, size_t activity)
{
    return activity ? thread->waits.items[activity - 1].end : thread->created;
}

static inline const struct thread_wait *wait_before(const struct thread_history *thread,
                                                    size_t activity)
{
    return activity ? &thread->waits.items[activity - 1] : NULL;
}

static inline int64_t last_activity_start(const struct thread_history *thread)
{
    return activity_start(thread, thread->waits.count);
}

static inline int64_t activity_end(const struct thread_history *thread, size_t activity)
{
    return activity < thread->waits.count ? thread->waits.items[activity].start : thread->exited;
}

/* The last activity that had begun by `time`. */
static inline uint32_t activity_at(const struct thread_history *thread, int64_t time)
{
    return (uint32_t)vec_upper_bound(&thread->waits, end, (uint64_t)time);
}

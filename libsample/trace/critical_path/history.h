/* When each thread lived and waited, and what is known of why: what the critical path is found in.
 */
#pragma once

#include "libsample/base/keyed.h"
#include "libsample/trace/accounting/aggregates.h"
#include "libsample/trace/events/event.h"

#define STILL_OPEN INT64_MAX
/* From one thread's deed, such as an exit, to the next thread's running: usually, and at most. */
#define USUAL_DELAY_NS (5 * NS_PER_MS)
#define LONGEST_DELAY_NS (50 * NS_PER_MS)

struct past_wait {
    int64_t start, end;
    int64_t woken_by_then;    /* 0 if nothing shows that it was woken before its end */
    struct aggregate_key key; /* if it was seen */
    uint32_t peer;    /* see struct awaited; for a lock, the last thread known to have had it */
    uint32_t waker;   /* by the kernel's word, at `woken_by_then`; else 0 */
    uint32_t blur_ns; /* by which its ends may be off */
    uint8_t kind;     /* an enum wait_kind */
    bool is_seen;
    bool may_end_alone; /* no other thread need have ended it */
    bool is_sleep, is_for_lock, has_timed_out;
    bool is_peer_sure; /* it held the lock to the end */
};

/* A time for which a thread had a CPU. */
struct stint {
    int64_t start, end;
    uint32_t cpu, life;
};

struct life {
    uint32_t pid, tid, parent_pid;
    uint32_t parent, namesake; /* positions in `lives`, or NO_ID; the second had its id before */
    int64_t born, died;
    VEC(struct past_wait) waits; /* in order, and never overlapping */
    VEC(struct stint) stints;    /* likewise; without switches, the times around its samples */
    int64_t unsure_since;        /* 0 once it is known whether it waits */
    int64_t times_out_at;        /* its latest wait; 0 for never */
    uint32_t lock;             /* the key in `holders` of what its latest seen wait was for, or 0 */
    bool calls_exit, has_quit; /* for its whole process, or for itself; if that is told */
    enum { KILLER_UNKNOWN, KILLER_NONE, KILLER_SIBLING } killer; /* from its post-mortem */
    bool was_spinning;                                           /* at its latest sample */
};

struct lock_holder {
    uint32_t tid;
    bool was_read; /* or else it has only been woken from a wait for the lock */
    uint32_t previous;
};

/* All zeros is an empty one. */
struct history {
    VEC(struct life) lives;
    struct int_map latest;             /* a life, by its tid */
    struct int_map creators;           /* a tid, by that of the thread that it started */
    KEYED(struct lock_holder) holders; /* by a hash of the process and the address */
    size_t size;                       /* its waits and stints */
    int64_t look_period; /* a shorter wait is seen only by chance; 0 if all listed were seen */
    bool has_switches;
    bool has_wakers; /* the kernel tells them */
};

/* `key` is that of a sample or a look. One that `spins` is a wait that never leaves its CPU. */
MUST_USE sp_error *history_apply(struct history *history, const struct event *event,
                                 struct aggregate_key key, bool spins);
/* Keeps only the living, and the waits that they are in. */
MUST_USE sp_error *history_forget(struct history *history, int64_t now);
void history_free(struct history *history);
/* The life that had the id at that time, or NO_ID. */
uint32_t history_life_at(const struct history *history, uint32_t tid, int64_t time);

/* A life is awake before each of its waits, and after the last. */
static inline int64_t awake_from(const struct life *life, size_t turn)
{
    return turn ? life->waits.items[turn - 1].end : life->born;
}

static inline int64_t awake_until(const struct life *life, size_t turn)
{
    return turn < life->waits.count ? life->waits.items[turn].start : life->died;
}

/* The turn that was the last to begin by then. */
static inline uint32_t turn_at(const struct life *life, int64_t time)
{
    return (uint32_t)upper_bound(life->waits.items, life->waits.count, sizeof *life->waits.items,
                                 offsetof(struct past_wait, end), (uint64_t)time);
}

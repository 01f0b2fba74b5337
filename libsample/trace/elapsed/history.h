/* When each thread lived and waited, and what is known of why: what the critical path is found in.
 */
#pragma once

#include "libsample/trace/event.h"
#include "libsample/trace/tallies.h"

#define STILL_OPEN INT64_MAX

struct past_wait {
    int64_t start, end;
    int64_t woken_by_then; /* 0 if nothing shows that it was woken before its end */
    struct tally_key key;  /* if it was seen */
    uint32_t peer;         /* see struct awaited */
    uint32_t waker;        /* by the kernel's word, at `woken_by_then`; else 0 */
    uint32_t blur_ns;      /* by which its ends may be off */
    uint8_t kind;          /* an enum wait_kind */
    bool is_seen;
    bool may_end_alone; /* no other thread need have ended it */
    bool is_sleep;
};

/* A thread that has just woken has taken another's CPU. */
struct displacement {
    int64_t start, end;
    uint32_t by; /* a tid */
};

struct life {
    uint32_t pid, tid, parent_pid;
    uint32_t parent; /* a position in `lives`, or NO_ID */
    int64_t born, died;
    VEC(struct past_wait) waits;            /* in order, and never overlapping */
    VEC(struct displacement) displacements; /* likewise */
    uint32_t displaces;                     /* a tid, until it blocks; else 0 */
    int64_t unsure_since;                   /* 0 once it is known whether it waits */
    int64_t times_out_at;                   /* its latest wait; 0 for never */
    bool calls_exit, has_quit; /* for its whole process, or for itself; if that is told */
    bool was_spinning;         /* at its latest sample */
};

/* All zeros is an empty one. */
struct history {
    VEC(struct life) lives;
    struct int_map latest;   /* a life, by its tid */
    struct int_map creators; /* a tid, by that of the thread that it started */
    size_t wait_count;
    int64_t look_period; /* a shorter wait is seen only by chance; 0 if all listed were seen */
    bool has_switches;
    bool has_wakers; /* the kernel tells them */
};

/* `key` is that of a sample or a look. One that `spins` is a wait that never leaves its CPU. */
MUST_USE sp_error *history_apply(struct history *history, const struct event *event,
                                 struct tally_key key, bool spins);
/* After the switch that gave `tid` the CPU. */
MUST_USE sp_error *history_note_displaced(struct history *history, uint32_t displaced, uint32_t tid,
                                          int64_t time);
/* Keeps only the living, and the waits that they are in. */
MUST_USE sp_error *history_forget(struct history *history, int64_t now);
void history_free(struct history *history);

/* A life is awake before each of its waits, and after the last. */
static inline int64_t awake_from(const struct life *life, size_t turn)
{
    return turn ? life->waits.items[turn - 1].end : life->born;
}

static inline int64_t awake_until(const struct life *life, size_t turn)
{
    return turn < life->waits.count ? life->waits.items[turn].start : life->died;
}

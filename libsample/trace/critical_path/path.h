/* Which thread each instant of a run is charged to. */
#pragma once

#include "crowds.h"
#include "work.h"

enum basis { BASIS_KNOWN, BASIS_GUESSED, BASIS_SHARED, BASIS_COUNT };

struct leg {
    int64_t from, to;
    const struct past_wait *wait; /* NULL while the thread is awake */
    uint32_t life;
    uint8_t basis;
    bool is_woken;  /* it is still in the wait, but only for want of a CPU */
    bool is_detour; /* the thread only has a lock or a CPU that the path waits for */
};

typedef VEC(struct leg) leg_vec;

/* What the end of the run needs of a thread. */
struct role {
    enum { NEEDED, MAYBE_TOLD_TO_END, KILLED } need;
    bool ends_by_itself; /* so that its sleeps are needed too */
    bool is_bystander;   /* it is not needed and seldom idle: made faster, it would only do more */
};

/* From `time` on, the chain of one life is that of another. */
struct hand_over {
    int64_t time;
    uint32_t from, to;
};

/* It borrows from its history. All zeros is an empty one. */
struct path {
    leg_vec legs;                     /* in order, with no overlap */
    VEC(struct role) roles;           /* by life */
    VEC(struct hand_over) hand_overs; /* on the path and off it */
    bool has_migrated;                /* with a goroutine */
    /* Of the waits on it whose waker the kernel told, and of those for which inference agrees: */
    int64_t judged_ns, agreed_ns;
};

void path_free(struct path *path);
/* Follows the chain (slack.h) that ends in a life at `end`, back as far as `start`. */
MUST_USE sp_error *path_walk(struct path *path, struct history *history, struct work *work,
                             uint32_t life, enum basis basis, int64_t start, int64_t end);
/* NULL if the path is not in that life at that time. */
const struct leg *path_leg_at(const struct path *path, uint32_t life, int64_t time);

/* Which thread each instant of a run is charged to. */
#pragma once

#include "history.h"

enum basis { BASIS_KNOWN, BASIS_GUESSED, BASIS_SHARED, BASIS_COUNT };

struct leg {
    int64_t from, to;
    const struct past_wait *wait; /* NULL while the thread is awake */
    uint32_t tid;
    uint8_t basis;
    bool is_woken; /* it is still in the wait, but only for want of a CPU */
};

/* From `time` on, so many threads are awake. */
struct crowd {
    uint64_t time;
    int64_t count;
};

/* It borrows from its history. All zeros is an empty one. */
struct path {
    VEC(struct leg) legs; /* none overlap, but for those that are shared */
    VEC(struct crowd) crowds;
    int64_t shared_ns; /* for which any of those is awake */
    /* Of the waits on it whose waker the kernel told, and of those for which inference agrees: */
    int64_t judged_ns, agreed_ns;
};

void path_free(struct path *path);
/* Walks back from a life at `end`, through the thread that ended each wait, as far as `start`. */
MUST_USE sp_error *path_walk(struct path *path, struct history *history, uint32_t life,
                             enum basis basis, int64_t start, int64_t end);
/* Shares each instant among the threads that are awake; with none, the last to block has it. */
MUST_USE sp_error *path_share(struct path *path, const struct history *history, int64_t start,
                              int64_t end);

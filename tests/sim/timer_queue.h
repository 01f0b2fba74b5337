/* A min-heap of timers, ordered by time and then by insertion. */
#pragma once

#include "libsample/base/vec.h"

struct timer {
    int64_t time;
    uint32_t kind, target;
    uint32_t epoch; /* the timer is stale if the target's epoch has changed */
    uint64_t sequence;
};

/* A zeroed queue is empty. */
struct timer_queue {
    VEC(struct timer) heap;
    uint64_t next_sequence;
};

void timers_push(struct timer_queue *queue, struct timer timer);
/* Removes the earliest timer. Returns false if none is due by `until`. */
bool timers_pop(struct timer_queue *queue, int64_t until, struct timer *timer);

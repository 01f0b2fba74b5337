/* Timers, which come due in order of time and then of arrival. */
#pragma once

#include "libsample/base/vec.h"

struct timer {
    int64_t time;
    uint32_t kind, subject;
    uint32_t epoch; /* its owner ignores it if the subject's has moved on */
    uint64_t arrival;
};

/* All zeros is an empty one. */
struct agenda {
    VEC(struct timer) heap;
    uint64_t arrivals;
};

void agenda_add(struct agenda *agenda, struct timer timer);
/* False if none is due by `until`. */
bool agenda_take(struct agenda *agenda, int64_t until, struct timer *timer);

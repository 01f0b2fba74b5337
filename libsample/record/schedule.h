/*
 * Tick times, for the tracer and the readers of short waits. A tick triggers rescheduling, so
 * programs synchronize with any steady rate: a thread that starts at one tick is always sampled one
 * period later. These ticks approximate a Poisson process instead, in which no tick predicts the
 * next.
 */
#pragma once

#include "libsample/base/random.h"

enum { SCHEDULE_TICKS = 1024 };

/* Tick n falls at start + n * period + its shift. Read-only once drawn. */
struct schedule {
    int64_t start, period, min_gap;
    int64_t shifts[SCHEDULE_TICKS];
};

void schedule_draw(struct schedule *schedule, int64_t start, int64_t period, struct random *random);

static inline int64_t schedule_time(const struct schedule *schedule, int64_t tick)
{
    return schedule->start + tick * schedule->period +
           schedule->shifts[(uint64_t)tick % SCHEDULE_TICKS];
}

/* The midpoint between a tick and the next. Sampled waits begin and end at midpoints. */
static inline int64_t schedule_edge(const struct schedule *schedule, int64_t tick)
{
    return (schedule_time(schedule, tick) + schedule_time(schedule, tick + 1)) / 2;
}

/* The probability that a tick falls into an interval of this length. */
double schedule_chance(const struct schedule *schedule, int64_t length);
/* The last tick at or before `time`. */
int64_t schedule_count(const struct schedule *schedule, int64_t time);

/*
 * When the tracer's ticks fall. A tick reschedules the CPU, so programs fall into step with ticks
 * that come at any steady pace: a thread that starts at one is always met a period into its life.
 * These come like radioactive decays instead, where no tick says when the next is due.
 */
#pragma once

#include "libsample/base/random.h"

enum { SCHEDULE_TICKS = 1024 };

/* Tick n falls at start + n * period, moved by its shift. Read-only once drawn. */
struct schedule {
    int64_t start, period, shortest_gap;
    int64_t shifts[SCHEDULE_TICKS];
};

void schedule_draw(struct schedule *schedule, int64_t start, int64_t period, struct random *random);

static inline int64_t schedule_time(const struct schedule *schedule, int64_t tick)
{
    return schedule->start + tick * schedule->period +
           schedule->shifts[(uint64_t)tick % SCHEDULE_TICKS];
}

/* Halfway from a tick to the next: a wait is taken to last from one of these to another. */
static inline int64_t schedule_edge(const struct schedule *schedule, int64_t tick)
{
    return (schedule_time(schedule, tick) + schedule_time(schedule, tick + 1)) / 2;
}

/* The last tick by that time. */
int64_t schedule_count(const struct schedule *schedule, int64_t time);

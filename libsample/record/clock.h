/* Sampling periods that do not resonate with the program or with the kernel's tick. */
#pragma once

#include "libsample/base/random.h"

#include <time.h>

/* A random period within 4% of 1 / rate. */
int64_t choose_period(double rate, struct random *random);
/* Minimizes the wake-up latency of the calling thread and of the threads that it starts. */
void wake_promptly(void);

static inline struct timespec timespec_of(int64_t ns)
{
    return (struct timespec){ns / NS_PER_S, ns % NS_PER_S};
}

/* Ticks fall at start + n * period. */
struct ticker {
    int64_t start, period;
};

static inline int64_t ticker_count(const struct ticker *ticker, int64_t time)
{
    return (time - ticker->start) / ticker->period;
}

static inline int64_t ticker_time(const struct ticker *ticker, int64_t tick)
{
    return ticker->start + tick * ticker->period;
}

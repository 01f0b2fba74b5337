/* A sampling clock that does not fall into step with the program or with the kernel's tick. */
#pragma once

#include "libsample/base/random.h"

/* A period within 4% of the rate's, drawn afresh for each run. */
int64_t choose_period(uint32_t rate, struct random *random);
/* Asks the scheduler to run the calling thread as soon as its timer fires. */
void wake_promptly(void);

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

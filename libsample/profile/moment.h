#pragma once

#include "libsample/base/vec.h"

typedef VEC(sp_moment) moment_vec;

/* Far beyond any recording, and low enough that sums and products of times stay exact. */
#define MAX_MOMENT_US (INT64_C(1) << 50)

/* A part whose time is not known has a negative start. SP_NO_TIME stands for its whole run. A lower
 * start, with the duration, gives the interval that it lies in; this converts in both directions.
 */
static inline int64_t untimed_start(int64_t start_us)
{
    return SP_NO_TIME - 1 - start_us;
}

static inline bool is_untimed(const sp_moment *moment)
{
    return moment->start_us < 0;
}

/* The moment, or the interval or run that an untimed one is spread over. */
static inline sp_moment moment_spread(sp_moment moment, int64_t run_length_us)
{
    if (moment.start_us == SP_NO_TIME)
        return (sp_moment){moment.sample, 0, run_length_us, moment.weight};
    moment.start_us = is_untimed(&moment) ? untimed_start(moment.start_us) : moment.start_us;
    return moment;
}

static inline void moment_delay(sp_moment *moment, int64_t delay_us)
{
    if (moment->start_us != SP_NO_TIME)
        moment->start_us += is_untimed(moment) ? -delay_us : delay_us;
}

static inline bool moment_is_valid(const sp_moment *moment)
{
    return moment->weight > 0 && moment->start_us >= untimed_start(MAX_MOMENT_US) &&
           moment->start_us <= MAX_MOMENT_US && moment->duration_us >= 0 &&
           moment->duration_us <= MAX_MOMENT_US;
}

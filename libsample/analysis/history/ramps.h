/*
 * Finds when a process's anonymous memory began to grow. Its size is fitted by a level, a straight
 * rise and another level, and what follows the rise is searched again. A rise counts if it is large
 * against the fit's residuals and ends above every earlier size, which a garbage collector's
 * sawtooth or a daily cycle does not.
 */
#pragma once

#include "libsample/profile/memory_log.h"

struct ramp {
    const struct process_memory *process;
    int64_t start_us, end_us;
    double sizes[2];
    int64_t level_until_us;
    bool began_earlier; /* than the first reading */
    bool goes_on;       /* to the last reading */
};

static inline bool may_be_start_up(const struct ramp *ramp)
{
    return ramp->began_earlier && !ramp->goes_on;
}

typedef VEC(struct ramp) ramp_vec;

/* Appends them, for the readings from `from_us` up to `to_us`. */
MUST_USE sp_error *ramps_find(const struct process_memory *process, int64_t from_us, int64_t to_us,
                              ramp_vec *ramps);
/* Interpolates between the readings; the time must lie within them. */
struct memory_reading memory_at(const struct process_memory *process, int64_t time_us);

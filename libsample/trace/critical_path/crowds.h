/* How many intervals cover each instant. */
#pragma once

#include "libsample/base/vec.h"

/* From `time` on, so many. */
struct crowd {
    uint64_t time;
    int64_t count;
};

typedef VEC(struct crowd) crowd_vec;

MUST_USE static inline sp_error *crowds_add(crowd_vec *crowds, int64_t from, int64_t to)
{
    const struct crowd steps[] = {{(uint64_t)from, 1}, {(uint64_t)to, -1}};
    return from < to ? vec_append(crowds, steps, COUNT_OF(steps)) : NULL;
}

/* After all intervals have been added. */
static inline void crowds_sum(crowd_vec *crowds)
{
    size_t kept = 0;
    int64_t count = 0;
    vec_sort(crowds, compare_leading_u64);
    vec_each (step, crowds) {
        count += step->count;
        if (step == vec_last(crowds) || step[1].time != step->time)
            crowds->items[kept++] = (struct crowd){step->time, count};
    }
    crowds->count = kept;
}

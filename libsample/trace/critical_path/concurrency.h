/* A step function that counts how many intervals cover each instant. */
#pragma once

#include "libsample/base/vec.h"

/* The count from `time` until the next step. */
struct concurrency {
    uint64_t time;
    int64_t count;
};

typedef VEC(struct concurrency) concurrency_vec;

MUST_USE static inline sp_error *concurrency_add(concurrency_vec *levels, int64_t from, int64_t to)
{
    const struct concurrency steps[] = {{(uint64_t)from, 1}, {(uint64_t)to, -1}};
    return from < to ? vec_append(levels, steps, COUNT_OF(steps)) : NULL;
}

/* Turns the deltas into counts. Call once, after adding all intervals. */
static inline void concurrency_sum(concurrency_vec *levels)
{
    size_t kept = 0;
    int64_t count = 0;
    vec_sort(levels, compare_leading_u64);
    vec_each (step, levels) {
        count += step->count;
        if (step == vec_last(levels) || step[1].time != step->time)
            levels->items[kept++] = (struct concurrency){step->time, count};
    }
    levels->count = kept;
}

/* The highest count from `from` to `to`, both included. */
static inline int64_t concurrency_peak(const concurrency_vec *levels, int64_t from, int64_t to)
{
    int64_t peak = 0;
    for (size_t i = MAX(vec_upper_bound(levels, time, (uint64_t)from), (size_t)1) - 1;
         i < levels->count && (int64_t)levels->items[i].time <= to; i++)
        peak = MAX(peak, levels->items[i].count);
    return peak;
}

/*
 * A stay is a time for which a thread's samples are all in one call: the same function, called from
 * the same line, and so on up to the root. One stack elsewhere ends it. So does a gap in which the
 * thread may have gone elsewhere to wait, unless the view would have shown that wait.
 */
#pragma once

#include "lanes.h"

struct stay {
    uint32_t row;
    const struct lane *lane;
    const struct span *first, *last;
    int64_t start_us, end_us;
    int64_t covered_us;    /* by its spans */
    double value, self;    /* of the function in that time, with and without its callees */
    double in_lane;        /* in all its stays there */
    uint32_t frame, depth; /* the second counts from the root */
};

typedef VEC(struct stay) stay_vec;

/* All stays of one function, however short. */
struct stay_sum {
    double value;
    size_t count;
};

struct stays {
    stay_vec list;
    VEC(struct stay_sum) sums; /* by row */
};

/* Finds those of `shortest_us` or more. With a `step_us`, only one span in each such time is read.
 */
MUST_USE sp_error *stays_find(const struct stacks *stacks, const struct lanes *lanes,
                              int64_t shortest_us, int64_t step_us, struct stays *stays);
void stays_free(struct stays *stays);

static inline int64_t stay_length(const struct stay *stay)
{
    return stay->end_us - stay->start_us;
}

/* How long a thread waits for a CPU is no doing of the call that it is in. */
bool is_runnable(const struct stacks *stacks, const struct span *span);

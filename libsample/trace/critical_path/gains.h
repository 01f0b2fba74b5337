/*
 * How much a function on the critical path can gain before another path takes over.
 *
 * The run is replayed with the function taking half its time. All other work stays as it is, so the
 * other threads, and the CPUs as a whole, fall behind, and catch up while they are idle. What they
 * are still behind when the run needs them is lost from the gain. A wait that never happened leaves
 * no trace, so a thread may be needed sooner than is known, and the result is an upper bound.
 */
#pragma once

#include "path.h"

struct limit {
    uint32_t function, successor; /* positions in the work's `names` */
    int64_t gain_percent;         /* of the function's time on the path */
    bool is_certain;              /* or else only if a thread in a tie was not told to end */
};

typedef VEC(struct limit) limit_vec;

/* For the main functions that gain less than their halving promises; of nested ones, the inner. */
MUST_USE sp_error *limits_find(const struct path *path, const struct history *history,
                               struct work *work, limit_vec *limits);

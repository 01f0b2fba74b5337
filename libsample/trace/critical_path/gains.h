/*
 * Estimates how much a function on the critical path can gain before another path takes over.
 *
 * The run is replayed with the function's time halved. All other work is unchanged, so the other
 * threads, and the CPUs as a whole, build up a backlog, which shrinks while they are idle. Any
 * backlog left when the run needs them is subtracted from the gain. A wait that never happened is
 * not recorded, so a thread may be needed sooner than is known: the result is an upper bound.
 */
#pragma once

#include "path.h"

struct limit {
    uint32_t function, successor; /* indices into the work's `names` */
    int64_t gain_percent;         /* of the function's time on the path */
    bool is_certain;              /* otherwise it applies only if the threads in ties are needed */
};

typedef VEC(struct limit) limit_vec;

/* Finds the major functions that gain less than expected; of nested ones, the innermost. */
MUST_USE sp_error *limits_find(const struct path *path, const struct history *history,
                               struct work *work, limit_vec *limits);

/* Heap size over time, by allocating function. */
#pragma once

#include "activity.h"

enum { GROWTH_KEYS = 8 }; /* the last key sums all other functions */

struct growth {
    struct activity activity; /* the time axis, and a legend with each key's peak size */
    VEC(double) sizes;        /* by cell, then key: sizes at the heap's peak within the cell */
    double peak;
};

/* `stacks` must cover the whole run: memory in use within `range` may be allocated before it. */
MUST_USE sp_error *growth_query(const struct stacks *stacks, struct time_range range, size_t width,
                                struct warnings *warnings, struct growth *growth);
void growth_free(struct growth *growth);

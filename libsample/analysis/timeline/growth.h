/* The size of the heap through time, by the function that allocated. */
#pragma once

#include "activity.h"

enum { GROWTH_KEYS = 8 }; /* the last stands for all other functions */

struct growth {
    struct activity
        activity;      /* for its cells' times and its legend, which has each key's greatest size */
    VEC(double) sizes; /* by cell, then key: when the heap was largest within the cell */
    double greatest;
};

#define SCOPED_GROWTH SCOPED(growth_free) struct growth

/* `stacks` are of all time, as what is in use in the range was allocated before it. */
MUST_USE sp_error *growth_query(const struct stacks *stacks, struct time_range range, size_t width,
                                struct warnings *warnings, struct growth *growth);
void growth_free(struct growth *growth);

/* Who calls whom, from which line. A sample counts once towards a call, however often it recurs. */
#pragma once

#include "stacks.h"

struct edge {
    uint32_t caller, callee; /* rows */
    const char *file;
    int64_t line; /* in the caller */
    int64_t value;
    int64_t calls; /* where the profile counts them */
    size_t last_sample;
};

typedef VEC(struct edge) edge_vec;

/* Sorted by caller, then by value. *counts_calls tells whether the profile has a `calls` metric. */
MUST_USE sp_error *edges_build(const struct stacks *stacks, edge_vec *edges, bool *counts_calls);

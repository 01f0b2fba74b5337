/* Who calls whom, from which line. A sample counts once towards a call, however often it recurs. */
#pragma once

#include "libsample/analysis/select/stacks.h"

struct edge {
    uint32_t caller, callee; /* rows */
    const char *file;
    int64_t line; /* in the caller */
    int64_t value;
    int64_t calls; /* where the profile counts them */
    size_t last_sample;
};

typedef VEC(struct edge) edge_vec;

/*
 * Those from and to a row, or with NO_ID all; sorted by caller, then by value. *counts_calls tells
 * whether the profile has a `calls` metric.
 */
MUST_USE sp_error *edges_build_for(const struct stacks *stacks, uint32_t row, edge_vec *edges,
                                   bool *counts_calls);
#define edges_build(stacks, ...) edges_build_for(stacks, NO_ID, __VA_ARGS__)

/* Call graph edges, by call site. A sample counts once per edge, even under recursion. */
#pragma once

#include "libsample/analysis/select/stacks.h"

struct edge {
    uint32_t caller, callee; /* rows */
    const char *file;
    int64_t line; /* in the caller */
    int64_t value;
    int64_t calls;      /* if the profile counts them */
    size_t last_sample; /* 1 + the index of the last one counted */
};

typedef VEC(struct edge) edge_vec;

/* The edges of `row`, or all for NO_ID; by caller, then value. *counts_calls: `calls` is valid. */
MUST_USE sp_error *edges_build_for(const struct stacks *stacks, uint32_t row, edge_vec *edges,
                                   bool *counts_calls);
#define edges_build(stacks, ...) edges_build_for(stacks, NO_ID, __VA_ARGS__)

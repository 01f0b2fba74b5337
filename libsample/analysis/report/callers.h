/* The callers and callees of the functions that match a pattern. */
#pragma once

#include "edges.h"
#include "totals.h"

/* A directly recursive call appears twice: as a caller and as a callee. */
struct neighbour {
    bool is_caller;
    uint32_t row;
    const struct edge *edge;
};

struct neighbourhood {
    uint32_t row;
    struct total total;
    VEC(struct neighbour) neighbours; /* the costliest first */
};

struct callers {
    VEC(struct neighbourhood) functions; /* the costliest first */
    size_t unlisted;                     /* past the limit */
    bool counts_calls;
    edge_vec edges;
};

MUST_USE sp_error *callers_query(const struct stacks *stacks, const char *regex, size_t limit,
                                 struct callers *callers);
void callers_free(struct callers *callers);
/* For vec_sort: the costliest edge first. */
int compare_edges_by_cost(const void *left, const void *right);

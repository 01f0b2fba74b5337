/* The call tree as rows, without its small branches. */
#pragma once

#include "tree.h"

struct outline_request {
    bool inverted;
    size_t limit;     /* about how many rows */
    bool is_overview; /* also omit tiny branches, and apply the limit to forks */
};

struct outline_row {
    uint32_t row;
    uint32_t depth; /* 0 at the top */
    int64_t self, total;
    bool is_branch; /* below the top, and one of several that are listed */
};

/* A sequence of rows, each the only callee of the previous one. */
struct outline_chain {
    struct chain calls;
    int64_t self, total; /* `self` is the last one's */
    bool is_branch;      /* the first one */
};

static inline struct outline_row outline_row_at(const struct outline_chain *chain, uint32_t index)
{
    return (struct outline_row){chain->calls.rows[index], chain->calls.depth + index,
                                index + 1 == chain->calls.length ? chain->self : 0, chain->total,
                                chain->is_branch && !index};
}

struct outline {
    struct chained_tree tree;
    VEC(struct outline_chain) chains; /* in preorder, the costliest sibling first */
    int64_t threshold;                /* the minimum total that is listed */
    bool is_pruned;
};

MUST_USE sp_error *outline_query(const struct stacks *stacks, struct outline_request request,
                                 struct outline *outline);
void outline_free(struct outline *outline);

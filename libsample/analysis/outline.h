/* The call tree as rows, without its small branches. */
#pragma once

#include "stacks.h"

struct outline_request {
    bool inverted;
    size_t limit;     /* about how many rows */
    bool is_overview; /* leave out what is tiny too, and spend the rows on forks */
};

struct outline_row {
    uint32_t row;
    uint32_t depth; /* 0 at the top */
    int64_t self, total;
    bool is_branch; /* below the top, and one of several that are listed */
};

struct outline {
    VEC(struct outline_row) rows; /* in preorder, the costliest sibling first */
    int64_t threshold;            /* the least total that is listed */
    bool is_pruned;
};

#define SCOPED_OUTLINE SCOPED(outline_free) struct outline

MUST_USE sp_error *outline_query(const struct stacks *stacks, struct outline_request request,
                                 struct outline *outline);
void outline_free(struct outline *outline);

/* The call tree, top-down or from the innermost frames out. */
#pragma once

#include "stacks.h"

struct tree_node {
    uint32_t parent, row;               /* SP_NONE in node 0, which stands for the whole profile */
    uint32_t first_child, next_sibling; /* 0 for none */
    uint32_t depth;
    int64_t self, total; /* `self` is what ends at this node */
    double size;         /* as `total`, but in a difference gains and losses add up */
};

typedef VEC(struct tree_node) tree_vec;

enum tree_order { TREE_BY_COST, TREE_BY_NAME };

MUST_USE sp_error *tree_build(const struct stacks *stacks, bool inverted, enum tree_order order,
                              tree_vec *tree);
/* The node after this one in preorder, with or without what is below it; 0 at the end. */
uint32_t tree_next(const tree_vec *tree, uint32_t node, bool descend);
/* Replaces `rows` with those from the top of the tree down to a node. */
MUST_USE sp_error *tree_path(const tree_vec *tree, uint32_t node, id_vec *rows);

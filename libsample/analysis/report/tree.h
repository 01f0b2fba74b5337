/* The call tree, top-down or inverted. */
#pragma once

#include "libsample/analysis/select/stacks.h"

struct tree_node {
    uint32_t parent, row;               /* SP_NONE in node 0, the root */
    uint32_t first_child, next_sibling; /* 0 for none */
    uint32_t depth;                     /* of its last call */
    uint32_t chain;                     /* where its calls start in a chained tree's `rows` */
    int64_t self, total;                /* `self` is of stacks that end here */
    double size;                        /* like `total`, but a sum of magnitudes, for differences */
};

typedef VEC(struct tree_node) tree_vec;

enum tree_order { TREE_BY_COST, TREE_BY_NAME };

/* The next node in preorder, skipping descendants unless `descend`; 0 at the end. */
uint32_t tree_next(const tree_vec *tree, uint32_t node, bool descend);

/* A tree with path compression: a node may represent a chain of calls, of which only the
 * last has a self value or several callees. So there are a few nodes per stack, however deep. */
struct chained_tree {
    tree_vec nodes;
    id_vec rows;
};

MUST_USE sp_error *chained_tree_build(const struct stacks *stacks, bool inverted,
                                      enum tree_order order, struct chained_tree *tree);
/* The node's first child, which is split off its chain if necessary, so that it is a single call;
 * 0 for none. A browser thus pays only for the calls that it shows. Nodes may move in memory. */
MUST_USE sp_error *tree_first_callee(struct chained_tree *tree, uint32_t node, uint32_t *callee);
void chained_tree_free(struct chained_tree *tree);

struct chain {
    const uint32_t *rows; /* from the top down */
    uint32_t length;
    uint32_t depth; /* of the first; 0 at the top */
};

/* `node` must not be the root. */
static inline struct chain chain_of(const struct chained_tree *tree, const struct tree_node *node)
{
    uint32_t above = tree->nodes.items[node->parent].depth;
    return (struct chain){tree->rows.items + node->chain, node->depth - above, above};
}

/* The rows from the top of the tree down to the end of a node. */
static inline struct chain path_to(const struct chained_tree *tree, const struct tree_node *node)
{
    struct chain own = chain_of(tree, node);
    return (struct chain){own.rows - own.depth, node->depth, 0};
}

/*
 * Numbers the distinct prefixes of some stacks, in the order of their first appearance; each is a
 * node. What a stack adds is one strand of consecutive nodes, so only forks need hashing, and a
 * node takes no memory but its key.
 *
 *   a b c, then a b d e:   0:a - 1:b - 2:c     the first strand
 *                                 `--- 3:d - 4:e     the second, whose parent is node 1
 */
#pragma once

#include "libsample/base/hash.h"

struct strand {
    uint32_t first, end; /* nodes */
    uint32_t parent;     /* of the first node; NO_ID at the top */
    uint32_t depth;      /* of the first node; 0 at the top */
};

struct prefix_tree {
    id_vec keys; /* by node */
    VEC(struct strand) strands;
    struct int_map strand_of_fork; /* (parent, key) */
};

/* `path` has the keys from the top down, and is not empty. Gives the node at its end. */
MUST_USE sp_error *prefix_tree_add(struct prefix_tree *tree, const id_vec *path, uint32_t *node);
uint32_t prefix_tree_strand_of(const struct prefix_tree *tree, uint32_t node);
/* The strands in an order that has the nodes in preorder, and siblings as they first appeared. */
MUST_USE sp_error *prefix_tree_preorder(const struct prefix_tree *tree, id_vec *strands);
void prefix_tree_free(struct prefix_tree *tree);

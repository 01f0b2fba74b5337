/*
 * A trie of stacks, with nodes numbered in order of first appearance. The nodes that one stack
 * adds are consecutive (a strand), so only forks need hashing and a node stores only its key.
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

/* `path` has the keys from the root down, and is not empty. Sets *node to its last node. */
MUST_USE sp_error *prefix_tree_add(struct prefix_tree *tree, const id_vec *path, uint32_t *node);
uint32_t prefix_tree_strand_of(const struct prefix_tree *tree, uint32_t node);
/* Lists the strands so that nodes are in preorder, with siblings in order of first appearance. */
MUST_USE sp_error *prefix_tree_preorder(const struct prefix_tree *tree, id_vec *strands);
void prefix_tree_free(struct prefix_tree *tree);

/*
 * The call tree behind the tree and flame graph pages. Its chains are split only along the paths
 * that are shown, so every node that these functions return is a single call, as are its callers.
 */
#pragma once

#include "browser.h"

/* Builds the page's tree. *start is the saved cursor's node; else the heaviest of the page's
 * function; else the first major fork. */
MUST_USE sp_error *build_call_tree(struct browser *browser, uint32_t *start);

/* Valid until a chain is split. */
static inline const struct tree_node *node_at(const struct browser *browser, uint32_t id)
{
    return &browser->page.tree.nodes.items[id];
}

/* A node's key depends on its path alone. */
uint64_t key_of_node(const struct browser *browser, uint32_t id);
uint64_t key_of_callee(const struct browser *browser, uint64_t caller, uint32_t row);
/* Finds the root, 0, if no node has the key. */
MUST_USE sp_error *node_with_key(struct browser *browser, uint64_t key, uint32_t *id);
/* The next search match by descending cost (ascending if `direction` < 0); 0 if none. */
MUST_USE sp_error *next_matching_node(struct browser *browser, uint32_t from, int direction,
                                      uint32_t *id);

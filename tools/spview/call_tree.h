/* The call tree behind the tree and flame graph pages. An item's `id` is its node's index. */
#pragma once

#include "browser.h"

/* Builds the page's tree, and a filter-independent key for each node. */
MUST_USE sp_error *build_call_tree(struct browser *browser);
struct item node_item(const struct browser *browser, uint32_t node);
/* Returns the root, 0, if no node has the key. */
uint32_t node_with_key(const struct browser *browser, uint64_t key);
/* The saved cursor's node; else the heaviest of the page's function; else the first major fork. */
uint32_t starting_node(const struct browser *browser);
/* The next search match by descending cost (ascending if `direction` < 0); 0 if none. */
uint32_t next_matching_node(const struct browser *browser, uint32_t from, int direction);

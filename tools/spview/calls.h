/* What the tree and the flame graph share. Items of both are nodes, whose numbers are their ids. */
#pragma once

#include "browser.h"

/* Builds the sheet's tree, and a key for each node that does not depend on the view. */
MUST_USE sp_error *calls_build(struct browser *browser);
struct item node_item(const struct browser *browser, uint32_t node);
/* 0 if there is none. */
uint32_t node_with_key(const struct browser *browser, uint64_t key);
/* The heaviest of the page's function; without one, the first real fork. */
uint32_t starting_node(const struct browser *browser);
/* The next that is sought, going from the heaviest to the lightest or back; 0 if there is none. */
uint32_t next_sought_node(const struct browser *browser, uint32_t from, int direction);

/*
 * How much may be in use that thinning has hidden.
 *
 * A thinned sample that is freed soon says little about the blocks that were skipped before it. But
 * its address does: one that recurs was free all along, and skipped blocks that stay in use push
 * the site on to new ones. So a sample at a new address adds the distance that its site has moved,
 * up to the bytes that were skipped. The sum goes into the stated error, and never into an
 * estimate.
 */
#pragma once

#include "peak.h"

/* All zeros is a fresh one. */
struct growth_bound {
    struct int_map addresses;  /* of recent samples, mixed with their pids */
    struct int_map last_pages; /* by stack and thread: the low bits of its last sample's */
    int64_t bytes;
};

void growth_bound_free(struct growth_bound *bound);
/* Takes each sample; `skipped` is 0 unless it is thinned. Sets the block's `unseen_growth`. */
MUST_USE sp_error *growth_bound_add(struct growth_bound *bound, uint32_t pid,
                                    struct heap_block *block, int64_t skipped);

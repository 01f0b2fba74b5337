/*
 * An upper bound on the memory in use that downsampling hides.
 *
 * A downsampled block that is freed soon says little about the blocks skipped before it, but its
 * address does. An address that recurs was free all along, whereas skipped blocks that stay in use
 * push the allocation site on to new addresses. So a sample at a new address adds the distance that
 * its site has moved, up to the bytes skipped. The sum widens the reported error only.
 */
#pragma once

#include "peak.h"

struct growth_bound {
    struct int_map addresses;  /* of recent samples, hashed with their pids */
    struct int_map last_pages; /* by stack and thread: the low bits of the last sample's page */
    int64_t bytes;
};

void growth_bound_free(struct growth_bound *bound);
/* Call for each sample; `skipped` is 0 unless it is downsampled. Sets `block->hidden_growth`. */
MUST_USE sp_error *growth_bound_add(struct growth_bound *bound, uint32_t pid,
                                    struct heap_block *block, int64_t skipped);

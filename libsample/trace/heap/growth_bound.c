#include "growth_bound.h"

/* Limits memory. Discarding the addresses only loosens the bound. */
enum { MAX_ADDRESSES = 1 << 16 };
enum { PAGE_BITS = 12 };

void growth_bound_free(struct growth_bound *bound)
{
    int_map_free(&bound->addresses);
    int_map_free(&bound->last_pages);
}

sp_error *growth_bound_add(struct growth_bound *bound, uint32_t pid, struct heap_block *block,
                           int64_t skipped)
{
    if (MAX(bound->addresses.entries.count, bound->last_pages.entries.count) == MAX_ADDRESSES) {
        growth_bound_free(bound);
        *bound = (struct growth_bound){.bytes = bound->bytes};
    }
    uint64_t address = block->address ^ hash_int(pid),
             site = (uint64_t)block->key.stack << 32 | block->key.thread_labels;
    uint32_t page = (block->address >> PAGE_BITS) & INT32_MAX;
    if (skipped && int_map_get(&bound->addresses, address) == NO_ID) {
        uint32_t last = int_map_get(&bound->last_pages, site);
        int64_t moved = last == NO_ID ? skipped : llabs((int64_t)page - last) << PAGE_BITS;
        block->hidden_growth = MIN(moved, skipped);
        bound->bytes += block->hidden_growth;
    }
    TRY(int_map_put(&bound->addresses, address, 0));
    return int_map_put(&bound->last_pages, site, page);
}

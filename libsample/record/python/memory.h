/*
 * A view of another process's memory for the length of one read, in cached blocks.
 *
 * A stack takes dozens of small objects to describe, and a system call for each would cost too
 * much. But a thread's next stack mostly needs the same blocks as its last, so those are fetched in
 * one call at the start. No contents outlive a read, so a freed and reused object is never stale.
 */
#pragma once

#include "libsample/base/cursor.h"
#include "libsample/base/vec.h"

enum { BLOCK_SIZE = 512, MAX_BLOCKS = 8192, BLOCK_SLOTS = 2 * MAX_BLOCKS };

struct remote_block {
    uint64_t address;
    uint32_t slot;
    bool is_used;
};

/* Zero-initialize. */
struct remote_memory {
    uint32_t tid;
    bool has_failed; /* something could not be read; such a read gives zeros */
    VEC(struct remote_block) blocks;
    uint16_t *slots;             /* a hash table of 1 + the index in `blocks` */
    uint8_t (*data)[BLOCK_SIZE]; /* parallel to `blocks` */
};

MUST_USE sp_error *remote_begin(struct remote_memory *memory, uint32_t tid,
                                const address_vec *expected);
/* Replaces `used` with the blocks that were needed since remote_begin(). */
MUST_USE sp_error *remote_list_used(const struct remote_memory *memory, address_vec *used);
void remote_free(struct remote_memory *memory);

/* From an address to the end of its block; empty on failure. */
struct bytes remote_bytes(struct remote_memory *memory, uint64_t address);
/* A naturally aligned integer of up to 8 bytes. */
uint64_t remote_uint(struct remote_memory *memory, uint64_t address, size_t size);

static inline uint64_t remote_word(struct remote_memory *memory, uint64_t address)
{
    return remote_uint(memory, address, sizeof(uint64_t));
}

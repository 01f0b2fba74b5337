#include "memory.h"

#include "libsample/base/hash.h"
#include "libsample/record/os/procfs.h"

#include <limits.h>
#include <sys/uio.h>

void remote_free(struct remote_memory *memory)
{
    vec_free(&memory->blocks);
    free(TAKE(memory->slots));
    free(TAKE(memory->data));
}

static uint32_t slot_of(const struct remote_memory *memory, uint64_t block)
{
    uint32_t slot = (uint32_t)(hash_int(block) % BLOCK_SLOTS);
    while (memory->slots[slot] && memory->blocks.items[memory->slots[slot] - 1].address != block)
        slot = (slot + 1) % BLOCK_SLOTS;
    return slot;
}

/* Its data is already in place. */
static void add_block(struct remote_memory *memory, uint64_t block)
{
    uint32_t slot = slot_of(memory, block);
    memory->blocks.items[memory->blocks.count++] = (struct remote_block){block, slot, false};
    memory->slots[slot] = (uint16_t)memory->blocks.count;
}

/* The call stops at the first block that is gone; the rest are then read on demand. */
static void prefetch(struct remote_memory *memory, const uint64_t *blocks, size_t count)
{
    struct iovec ranges[IOV_MAX];
    size_t range_count = 0;
    for (size_t i = 0; i < count; i++)
        if (i && blocks[i] == blocks[i - 1] + BLOCK_SIZE)
            ranges[range_count - 1].iov_len += BLOCK_SIZE;
        else
            ranges[range_count++] = (struct iovec){(void *)blocks[i], BLOCK_SIZE};
    ssize_t got =
        process_vm_readv((pid_t)memory->tid,
                         &(struct iovec){memory->data + memory->blocks.count, count * BLOCK_SIZE},
                         1, ranges, range_count, 0);
    for (ssize_t i = 0; i < got / BLOCK_SIZE; i++)
        add_block(memory, blocks[i]);
}

sp_error *remote_begin(struct remote_memory *memory, uint32_t tid, const address_vec *expected)
{
    TRY(vec_reserve(&memory->blocks, (size_t)MAX_BLOCKS));
    if (!memory->slots)
        TRY(allocate(memory->slots, BLOCK_SLOTS));
    if (!memory->data)
        TRY(allocate(memory->data, MAX_BLOCKS));
    vec_each (block, &memory->blocks)
        memory->slots[block->slot] = 0;
    memory->blocks.count = 0;
    memory->tid = tid;
    memory->has_failed = false;
    for (size_t done = 0; done < expected->count; done += IOV_MAX)
        prefetch(memory, expected->items + done, MIN(expected->count - done, (size_t)IOV_MAX));
    return NULL;
}

sp_error *remote_list_used(const struct remote_memory *memory, address_vec *used)
{
    used->count = 0;
    vec_each (block, &memory->blocks)
        if (block->is_used)
            TRY(vec_push(used, block->address));
    vec_sort(used, compare_leading_u64);
    return NULL;
}

struct bytes remote_bytes(struct remote_memory *memory, uint64_t address)
{
    uint64_t offset = address % BLOCK_SIZE, block = address - offset;
    const uint16_t *slot = &memory->slots[slot_of(memory, block)];
    if (!*slot && !memory->has_failed && memory->blocks.count < MAX_BLOCKS &&
        memory_read(memory->tid, block, memory->data[memory->blocks.count], BLOCK_SIZE))
        add_block(memory, block);
    memory->has_failed |= !*slot;
    if (!*slot)
        return (struct bytes){0};
    memory->blocks.items[*slot - 1].is_used = true;
    return (struct bytes){memory->data[*slot - 1] + offset, BLOCK_SIZE - offset};
}

uint64_t remote_uint(struct remote_memory *memory, uint64_t address, size_t size)
{
    struct cursor in = cursor_over(remote_bytes(memory, address), HOST_BIG_ENDIAN);
    uint64_t value = cursor_uint(&in, size);
    memory->has_failed |= in.failed;
    return value;
}

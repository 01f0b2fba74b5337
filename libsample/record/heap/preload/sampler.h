/* Chooses the allocations to sample: each thread counts down a random number of bytes. */
#pragma once

#include "messages.h"
#include "preload.h"
#include "sampled_set.h"

#define CALLER __builtin_return_address(0)

/* PENDING until start.c has looked for the recorder. */
extern HIDDEN enum sampler_state { PENDING, ON, OFF } sampler_state;
/* Initially 0, so a thread's first allocation takes the slow path. */
extern HIDDEN THREAD_LOCAL size_t bytes_left;
/* Together with `bytes_left`, shows whether a nested call counted an allocation. */
extern HIDDEN THREAD_LOCAL unsigned slow_path_count;

static inline size_t bytes_of(size_t count, size_t size)
{
    size_t bytes;
    return __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes;
}

/* An empty block counts as one byte, or it would never be sampled. */
static inline size_t counted_size(size_t size)
{
    return size + !size;
}

static inline bool count_unsampled(size_t size)
{
    size = counted_size(size);
    if (__builtin_expect(size >= bytes_left, 0))
        return false;
    bytes_left -= size;
    return true;
}

/* Returns false if out of memory. */
bool sampler_start(void);
/* Makes the calling thread reseed, or a parent and its children would sample in lockstep. */
void sampler_reseed(void);

enum { SKIP_SAMPLE = UINT8_MAX };
/* The slow path's first step. Returns the site's downsampling, or SKIP_SAMPLE. */
uint32_t sampler_downsample(size_t size, const void *caller);
/* After SKIP_SAMPLE: records the allocated block's address, and returns the block. */
void *sampler_skip(void *block);

/* Otherwise, sampler_enter() and sampler_leave() bracket the call to the allocator. */
struct sampler_call {
    struct sample sample;
    uint64_t site;
    size_t bytes_left;
};

void sampler_enter(struct sampler_call *call, size_t size, const void *caller,
                   uint32_t downsampling);
void *sampler_leave(const struct sampler_call *call, void *block, size_t size);

/* Call before freeing a block that may_be_sampled(). */
void sampler_free(const void *block);

/* These bracket a call that frees a block only on success. Another thread may reuse the address
 * immediately, so the free is timestamped before the call. The time is 0 for an unsampled block. */
uint64_t sampler_before_resize(const void *block);
void sampler_after_resize(const void *block, uint64_t freed_at, bool is_freed);

/* Which allocations are sampled: each thread counts down a random number of bytes. */
#pragma once

#include "guest.h"
#include "messages.h"
#include "sampled.h"

#define CALLER __builtin_return_address(0)

/* It starts at 0, so a thread's first allocation takes the slow path. */
extern HIDDEN THREAD_LOCAL size_t bytes_left;
/* With `bytes_left`, it shows whether a call has counted any allocation. */
extern HIDDEN THREAD_LOCAL unsigned slow_path_count;

static inline size_t bytes_of(size_t count, size_t size)
{
    size_t bytes;
    return __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes;
}

/* An empty block would never be sampled. */
static inline size_t counted_size(size_t size)
{
    return size + !size;
}

static inline bool passes_unsampled(size_t size)
{
    size = counted_size(size);
    if (__builtin_expect(size >= bytes_left, 0))
        return false;
    bytes_left -= size;
    return true;
}

/* False without memory. */
bool sampler_start(void);
/* The calling thread draws anew, or a parent and its children would take their samples together. */
void sampler_reseed(void);

/* After passes_unsampled() has failed: the site's thinning, or that the block passes after all. */
enum { THINNED_OUT = UINT8_MAX };
uint32_t sampler_thin(size_t size, const void *caller);

/* Takes the block that has passed so, and gives it back. */
void *sampler_skip(void *block);

/* If it does not, these two stand around the call of the allocator. */
struct turn {
    struct sample sample;
    uint64_t site;
    size_t bytes_left;
};

void sampler_enter(struct turn *turn, size_t size, const void *caller, uint32_t thinning);
void *sampler_leave(const struct turn *turn, void *block, size_t size);

/* Before a block that may_be_sampled() is given back. */
void sampler_free(const void *block);

/*
 * These two stand around a call that gives a block back only if it succeeds. Another thread may get
 * the address at once, so the free is dated before the call. The date is 0 if it was not sampled.
 */
uint64_t sampler_before_resize(const void *block);
void sampler_after_resize(const void *block, uint64_t date, bool is_freed);

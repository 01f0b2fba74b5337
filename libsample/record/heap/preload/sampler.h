/* Which allocations are sampled: each thread counts down a random number of bytes. */
#pragma once

#include "sampled.h"

#include <stddef.h>

#define OWN __attribute__((visibility("hidden")))
#define OFFERED __attribute__((visibility("default")))
#define OF_THREAD __thread __attribute__((tls_model("initial-exec")))

/* The allocator that the program would have had. */
extern OWN struct allocator {
    void *(*malloc)(size_t);
    void *(*calloc)(size_t, size_t);
    void *(*realloc)(void *, size_t);
    void (*free)(void *);
    void *(*memalign)(size_t, size_t);
    void *(*aligned_alloc)(size_t, size_t);
    int (*posix_memalign)(void **, size_t, size_t);
    void *(*valloc)(size_t);
    void *(*pvalloc)(size_t);
} next;

/* It starts at 0, so a thread's first allocation takes the slow way. */
extern OWN OF_THREAD size_t bytes_left;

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

/* Fills `next`, and finds the recorder. */
void sampler_get_ready(void);

/* After passes_unsampled() has failed, these two stand around the call of the allocator. */
struct turn {
    uint64_t rate; /* 0 if the block is not to be sampled after all */
    size_t bytes_left;
};

struct turn sampler_enter(size_t size);
void *sampler_leave(struct turn turn, void *block, size_t size);

/* Before a block that may_be_sampled() is given back. True if it was. */
bool sampler_forget(const void *block);
void sampler_tell_free(const void *block, uint64_t time);
/* For calloc: the loader calls it for each library that it loads. */
void sampler_mind_caller(const void *caller);

/* The few blocks that are asked for while the allocator is being looked up. They are never freed.
 */
bool is_early_block(const void *block);
size_t early_bytes_from(const void *block);

void release_sampled(void *block);

static inline void release(void *block)
{
    (may_be_sampled(block) ? release_sampled : next.free)(block);
}

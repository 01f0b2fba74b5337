/* The allocator that the program would have had. */
#pragma once

#include "sampler.h"

extern HIDDEN struct allocator {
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

void release_sampled(void *block);

static inline void release(void *block)
{
    (may_be_sampled(block) ? release_sampled : next.free)(block);
}

/* The malloc family. Unless a block is sampled, each is a few instructions and a jump. */
#include "notes.h"
#include "sampler.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

static size_t bytes_of(size_t count, size_t size)
{
    size_t bytes;
    return __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes;
}

/* The slow way is a function of its own, so that the quick one needs no frame. */
#define ALLOCATES(name, bytes, parameters, ...)                                                \
    __attribute__((noinline)) static void *sampled_##name parameters                           \
    {                                                                                          \
        struct turn turn = sampler_enter(bytes);                                               \
        return sampler_leave(turn, next.name(__VA_ARGS__), bytes);                             \
    }                                                                                          \
    static inline void *counted_##name parameters                                              \
    {                                                                                          \
        return passes_unsampled(bytes) ? next.name(__VA_ARGS__) : sampled_##name(__VA_ARGS__); \
    }

ALLOCATES(malloc, size, (size_t size), size)
ALLOCATES(calloc, bytes_of(count, size), (size_t count, size_t size), count, size)
ALLOCATES(realloc, size, (void *block, size_t size), block, size)
ALLOCATES(memalign, size, (size_t alignment, size_t size), alignment, size)
ALLOCATES(aligned_alloc, size, (size_t alignment, size_t size), alignment, size)
ALLOCATES(valloc, size, (size_t size), size)
ALLOCATES(pvalloc, size, (size_t size), size)

OFFERED void *malloc(size_t size)
{
    return counted_malloc(size);
}

OFFERED void *calloc(size_t count, size_t size)
{
    sampler_mind_caller(__builtin_return_address(0));
    return counted_calloc(count, size);
}

OFFERED void *memalign(size_t alignment, size_t size)
{
    return counted_memalign(alignment, size);
}

OFFERED void *aligned_alloc(size_t alignment, size_t size)
{
    return counted_aligned_alloc(alignment, size);
}

OFFERED void *valloc(size_t size)
{
    return counted_valloc(size);
}

OFFERED void *pvalloc(size_t size)
{
    return counted_pvalloc(size);
}

OFFERED int posix_memalign(void **block, size_t alignment, size_t size)
{
    if (passes_unsampled(size))
        return next.posix_memalign(block, alignment, size);
    struct turn turn = sampler_enter(size);
    int error = next.posix_memalign(block, alignment, size);
    sampler_leave(turn, error ? NULL : *block, size);
    return error;
}

OFFERED void free(void *block)
{
    release(block);
}

static void *move_early_block(const char *block, size_t size)
{
    char *moved = counted_malloc(size);
    for (size_t i = 0; moved && i < size && i < early_bytes_from(block); i++)
        moved[i] = block[i];
    return moved;
}

/* Another thread may get the address at once, so the free is dated before the call. */
__attribute__((noinline)) static void *resize_sampled(void *block, size_t size)
{
    if (is_early_block(block))
        return move_early_block(block, size);
    if (!sampler_forget(block))
        return counted_realloc(block, size);
    uint64_t time = notes_clock();
    void *resized = counted_realloc(block, size);
    if (resized || !size)
        sampler_tell_free(block, time);
    else if (!notes_are_exact())
        sampled_add(block);
    return resized;
}

OFFERED void *realloc(void *block, size_t size)
{
    return may_be_sampled(block) ? resize_sampled(block, size) : counted_realloc(block, size);
}

OFFERED void *reallocarray(void *block, size_t count, size_t size)
{
    size_t bytes;
    if (!__builtin_mul_overflow(count, size, &bytes))
        return realloc(block, bytes);
    errno = ENOMEM;
    return NULL;
}

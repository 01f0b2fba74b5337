/* The malloc family. Unless a block is sampled, each is a few instructions and a jump. */
#include "next.h"

#include "start.h"
#include "symbols.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

enum { LARGEST_LOADER = 1 << 20, TLS_VECTOR_ENTRY = 16 };

static void first_free(void *block)
{
    ensure_started();
    next.free(block);
}

struct allocator next = {.free = first_free};
static uintptr_t loader;

void malloc_start(void)
{
#define LOOK_UP(name) next.name = (__typeof__(next.name))find_next(#name).address
    LOOK_UP(malloc);
    LOOK_UP(calloc);
    LOOK_UP(realloc);
    LOOK_UP(free);
    LOOK_UP(memalign);
    LOOK_UP(aligned_alloc);
    LOOK_UP(posix_memalign);
    LOOK_UP(valloc);
    LOOK_UP(pvalloc);
    loader = loader_address();
}

/* The slow path is a function of its own, so that the fast one needs no frame. */
#define ALLOCATES(name, bytes, parameters, ...)                                                \
    NEVER_INLINE void *sampled_##name parameters                                               \
    {                                                                                          \
        uint32_t thinning = sampler_thin(bytes, CALLER);                                       \
        if (thinning == THINNED_OUT)                                                           \
            return sampler_skip(next.name(__VA_ARGS__));                                       \
        struct turn turn;                                                                      \
        sampler_enter(&turn, bytes, CALLER, thinning);                                         \
        return sampler_leave(&turn, next.name(__VA_ARGS__), bytes);                            \
    }                                                                                          \
    ALWAYS_INLINE void *counted_##name parameters                                              \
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

EXPORTED void *malloc(size_t size)
{
    return counted_malloc(size);
}

/* The loader calls it for each library that it loads, and for each new thread's TLS vector. */
EXPORTED void *calloc(size_t count, size_t size)
{
    if ((uintptr_t)CALLER - loader < LARGEST_LOADER && size != TLS_VECTOR_ENTRY)
        suspect_mappings();
    return counted_calloc(count, size);
}

EXPORTED void *memalign(size_t alignment, size_t size)
{
    return counted_memalign(alignment, size);
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
    return counted_aligned_alloc(alignment, size);
}

EXPORTED void *valloc(size_t size)
{
    return counted_valloc(size);
}

EXPORTED void *pvalloc(size_t size)
{
    return counted_pvalloc(size);
}

EXPORTED int posix_memalign(void **block, size_t alignment, size_t size)
{
    if (passes_unsampled(size))
        return next.posix_memalign(block, alignment, size);
    uint32_t thinning = sampler_thin(size, CALLER);
    if (thinning == THINNED_OUT) {
        int error = next.posix_memalign(block, alignment, size);
        sampler_skip(error ? NULL : *block);
        return error;
    }
    struct turn turn;
    sampler_enter(&turn, size, CALLER, thinning);
    int error = next.posix_memalign(block, alignment, size);
    sampler_leave(&turn, error ? NULL : *block, size);
    return error;
}

void release_sampled(void *block)
{
    sampler_free(block);
    next.free(block);
}

EXPORTED void free(void *block)
{
    release(block);
}

NEVER_INLINE void *resize_sampled(void *block, size_t size)
{
    uint64_t date = sampler_before_resize(block);
    void *resized = counted_realloc(block, size);
    sampler_after_resize(block, date, resized || !size);
    return resized;
}

EXPORTED void *realloc(void *block, size_t size)
{
    return may_be_sampled(block) ? resize_sampled(block, size) : counted_realloc(block, size);
}

EXPORTED void *reallocarray(void *block, size_t count, size_t size)
{
    size_t bytes;
    if (!__builtin_mul_overflow(count, size, &bytes))
        return realloc(block, bytes);
    errno = ENOMEM;
    return NULL;
}

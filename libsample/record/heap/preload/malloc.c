/* The malloc family. For an unsampled block, each function is a few instructions and a jump. */
#include "next.h"
#include "start.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

/* An upper bound on the size of the loader's image, and the size of glibc's dtv_t. */
enum { MAX_LOADER_SIZE = 1 << 20, TLS_VECTOR_ENTRY = 16 };

/* Defines counted_NAME. The slow path is a separate function, so the fast path needs no frame. */
#define ALLOCATES(name, bytes, parameters, ...)                                               \
    NEVER_INLINE void *sampled_##name parameters                                              \
    {                                                                                         \
        uint32_t downsampling = sampler_downsample(bytes, CALLER);                            \
        if (downsampling == SKIP_SAMPLE)                                                      \
            return sampler_skip(next.name(__VA_ARGS__));                                      \
        ensure_started();                                                                     \
        struct sampler_call call;                                                             \
        sampler_enter(&call, bytes, CALLER, downsampling);                                    \
        return sampler_leave(&call, next.name(__VA_ARGS__), bytes);                           \
    }                                                                                         \
    ALWAYS_INLINE void *counted_##name parameters                                             \
    {                                                                                         \
        return count_unsampled(bytes) ? next.name(__VA_ARGS__) : sampled_##name(__VA_ARGS__); \
    }

/* Also exports NAME. */
#define INTERPOSE(name, parameters, ...)           \
    ALLOCATES(name, size, parameters, __VA_ARGS__) \
    EXPORTED void *name parameters                 \
    {                                              \
        return counted_##name(__VA_ARGS__);        \
    }

INTERPOSE(malloc, (size_t size), size)
INTERPOSE(memalign, (size_t alignment, size_t size), alignment, size)
INTERPOSE(aligned_alloc, (size_t alignment, size_t size), alignment, size)
INTERPOSE(valloc, (size_t size), size)
INTERPOSE(pvalloc, (size_t size), size)
ALLOCATES(calloc, bytes_of(count, size), (size_t count, size_t size), count, size)
ALLOCATES(realloc, size, (void *block, size_t size), block, size)

/* The loader calls calloc for each library that it loads, and for each new thread's TLS vector. */
EXPORTED void *calloc(size_t count, size_t size)
{
    if ((uintptr_t)CALLER - loader_base < MAX_LOADER_SIZE && size != TLS_VECTOR_ENTRY)
        invalidate_mappings();
    return counted_calloc(count, size);
}

EXPORTED int posix_memalign(void **block, size_t alignment, size_t size)
{
    if (count_unsampled(size))
        return next.posix_memalign(block, alignment, size);
    uint32_t downsampling = sampler_downsample(size, CALLER);
    if (downsampling == SKIP_SAMPLE) {
        int error = next.posix_memalign(block, alignment, size);
        sampler_skip(error ? NULL : *block);
        return error;
    }
    ensure_started();
    struct sampler_call call;
    sampler_enter(&call, size, CALLER, downsampling);
    int error = next.posix_memalign(block, alignment, size);
    sampler_leave(&call, error ? NULL : *block, size);
    return error;
}

EXPORTED void free(void *block)
{
    release(block);
}

NEVER_INLINE void *resize_sampled(void *block, size_t size)
{
    uint64_t freed_at = sampler_before_resize(block);
    void *resized = counted_realloc(block, size);
    sampler_after_resize(block, freed_at, resized || !size);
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

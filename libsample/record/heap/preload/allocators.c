/*
 * Wrappers for the functions in entry_points.h, installed only where an allocator defines them.
 *
 * Unlike malloc.c, these count a block after the call. The real function may throw, may call malloc
 * (which then counts the block), or may be the only source of the block's size.
 */
#include "allocators.h"

#include "bindings.h"
#include "sampler.h"

/* Every entry point takes at most six words, which are forwarded unchanged. */
#define PARAMETERS uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f
#define ARGUMENTS a, b, c, d, e, f
typedef uintptr_t entry_point(PARAMETERS);

#define ALLOCATES(name, bytes) SPECIAL(name, )
#define RESIZES(name, block, bytes) SPECIAL(name, )
#define REPLACES(name, block, bytes) SPECIAL(name, )
#define COPIES(name, unit, is_new) SPECIAL(name, )
#define FREES(name) SPECIAL(name, )

#define SPECIAL(name, wrapper) ID_##name,
enum entry_id {
#include "entry_points.h"
    ENTRY_COUNT
};
#undef SPECIAL

#define SPECIAL(name, wrapper) static entry_point wrap_##name;
#include "entry_points.h" /* NOLINT(readability-duplicate-include) */
#undef SPECIAL

#define SPECIAL(function, special) {.name = #function, .wrapper = (void *)wrap_##function},
static struct redirection entries[ENTRY_COUNT] = {
#include "entry_points.h" /* NOLINT(readability-duplicate-include) */
};
#undef SPECIAL
#undef ALLOCATES
#undef RESIZES
#undef REPLACES
#undef COPIES
#undef FREES

#define REAL(name) ((entry_point *)entries[ID_##name].real.address)

typedef bool block_visitor(const void *heap, const void *area, void *block, size_t size,
                           void *data);
static bool (*visit_blocks)(uintptr_t heap, bool all, block_visitor *visitor, void *data);

/* Changes whenever the calling thread counts an allocation. */
static inline uint64_t count_snapshot(void)
{
    return bytes_left + ((uint64_t)slow_path_count << 40);
}

NEVER_INLINE void sample_after_call(uintptr_t block, size_t bytes, const void *caller)
{
    uint32_t downsampling = sampler_downsample(bytes, caller);
    if (downsampling == SKIP_SAMPLE) {
        sampler_skip((void *)block);
        return;
    }
    struct sampler_call call;
    sampler_enter(&call, bytes, caller, downsampling);
    sampler_leave(&call, (void *)block, bytes);
}

ALWAYS_INLINE uintptr_t count_block(uint64_t snapshot, uintptr_t block, size_t bytes)
{
    if (block && snapshot == count_snapshot() && !count_unsampled(bytes))
        sample_after_call(block, bytes, CALLER);
    return block;
}

static inline uint64_t before_resize(uintptr_t block)
{
    return may_be_sampled((void *)block) ? sampler_before_resize((void *)block) : 0;
}

static inline void after_resize(uintptr_t block, uint64_t freed_at, bool is_freed)
{
    if (freed_at)
        sampler_after_resize((void *)block, freed_at, is_freed);
}

static inline void before_free(uintptr_t block)
{
    if (may_be_sampled((void *)block))
        sampler_free((void *)block);
}

/* Includes the terminator. */
static size_t string_bytes(uintptr_t string, size_t unit)
{
    size_t bytes = 0;
    while (unit == 1 ? *(const volatile char *)(string + bytes)
                     : *(const wchar_t *)(string + bytes))
        bytes += unit;
    return bytes + unit;
}

/* For functions like posix_memalign(&block, alignment, size). */
ALWAYS_INLINE uintptr_t allocate_through_pointer(entry_point *real, PARAMETERS)
{
    uint64_t snapshot = count_snapshot();
    uintptr_t error = real(ARGUMENTS);
    count_block(snapshot, (int)error ? 0 : *(uintptr_t *)a, c);
    return error;
}

/* For functions like reallocarr(&block, count, size). */
ALWAYS_INLINE uintptr_t resize_through_pointer(entry_point *real, PARAMETERS)
{
    uintptr_t old = a ? *(uintptr_t *)a : 0;
    uint64_t freed_at = before_resize(old), snapshot = count_snapshot();
    uintptr_t error = real(ARGUMENTS);
    after_resize(old, freed_at, !(int)error);
    count_block(snapshot, (int)error || !a ? 0 : *(uintptr_t *)a, bytes_of(b, c));
    return error;
}

/* xallocx(block, size, extra, flags) returns the real size, which is below `size` on failure. */
ALWAYS_INLINE uintptr_t resize_in_place(entry_point *real, PARAMETERS)
{
    uint64_t freed_at = before_resize(a), snapshot = count_snapshot();
    size_t size = real(ARGUMENTS);
    after_resize(a, freed_at, size >= b);
    count_block(snapshot, size >= b ? a : 0, size - b < c ? size : b + c);
    return size;
}

/* The program's pointer may be any aligned address within the block. */
static bool forget_block(const void *heap, const void *area, void *block, size_t size, void *data)
{
    (void)heap;
    (void)area;
    (void)data;
    for (uintptr_t at = (uintptr_t)block; at && at - (uintptr_t)block < size; at += at & -at)
        before_free(at);
    return true;
}

/* mi_heap_destroy(heap) frees all its blocks at once. */
ALWAYS_INLINE uintptr_t destroy_heap(entry_point *real, PARAMETERS)
{
    if (a && visit_blocks)
        visit_blocks(a, true, forget_block, NULL);
    return real(ARGUMENTS);
}

#define ALLOCATES(name, bytes)                                      \
    static uintptr_t wrap_##name(PARAMETERS)                        \
    {                                                               \
        uint64_t snapshot = count_snapshot();                       \
        return count_block(snapshot, REAL(name)(ARGUMENTS), bytes); \
    }
#define RESIZES_OR_FREES(name, block, bytes, always_frees)                     \
    static uintptr_t wrap_##name(PARAMETERS)                                   \
    {                                                                          \
        uint64_t freed_at = before_resize(block), snapshot = count_snapshot(); \
        uintptr_t result = REAL(name)(ARGUMENTS);                              \
        after_resize(block, freed_at, always_frees || result || !bytes);       \
        return count_block(snapshot, result, bytes);                           \
    }
#define RESIZES(name, block, bytes) RESIZES_OR_FREES(name, block, bytes, false)
#define REPLACES(name, block, bytes) RESIZES_OR_FREES(name, block, bytes, true)
#define COPIES(name, unit, is_new)                                                              \
    static uintptr_t wrap_##name(PARAMETERS)                                                    \
    {                                                                                           \
        uint64_t snapshot = count_snapshot();                                                   \
        uintptr_t copy = REAL(name)(ARGUMENTS);                                                 \
        return copy && (is_new) ? count_block(snapshot, copy, string_bytes(copy, unit)) : copy; \
    }
#define FREES(name)                          \
    static uintptr_t wrap_##name(PARAMETERS) \
    {                                        \
        before_free(a);                      \
        return REAL(name)(ARGUMENTS);        \
    }
#define SPECIAL(name, wrapper)                 \
    static uintptr_t wrap_##name(PARAMETERS)   \
    {                                          \
        return wrapper(REAL(name), ARGUMENTS); \
    }
#include "entry_points.h" /* NOLINT(readability-duplicate-include) */

/* A function is wrapped if its library provides malloc, or is an additional mimalloc or tcmalloc.
 * The C library's own versions call malloc and free, and need no wrapper. */
void allocators_start(void)
{
    const struct link_map *allocator = find_next("malloc").object,
                          *mimalloc = find_next("mi_malloc_aligned").object,
                          *tcmalloc = find_next("tc_malloc_skip_new_handler").object;
    allocator = allocator == libc_object() ? NULL : allocator;
    if (!allocator && !mimalloc && !tcmalloc)
        return;
    for (struct redirection *entry = entries; entry < entries + ENTRY_COUNT; entry++) {
        struct definition found = find_from(first_object(), entry->name);
        if (found.object == allocator || found.object == mimalloc || found.object == tcmalloc)
            entry->real = found;
    }
    visit_blocks = (__typeof__(visit_blocks))find_next("mi_heap_visit_blocks").address;
    if (!redirect(entries, ENTRY_COUNT, allocator))
        send_blind_spot(BLIND_IN_ALLOCATOR);
}

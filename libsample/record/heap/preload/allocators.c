/*
 * Wrappers for the functions of entry_points.h, put in place where an allocator defines them.
 *
 * These count a block after the call. The real function may throw, may call malloc, which has then
 * counted the block already, or may alone know its size.
 */
#include "bindings.h"
#include "sampler.h"
#include "start.h"

/* Every one takes at most six words, which are passed on as they are. */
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

/* Its value changes with each allocation that the calling thread counts. */
static inline uint64_t count_mark(void)
{
    return bytes_left + ((uint64_t)slow_path_count << 40);
}

NEVER_INLINE void sample_late(uintptr_t block, size_t bytes, const void *caller)
{
    uint32_t thinning = sampler_thin(bytes, caller);
    if (thinning == THINNED_OUT) {
        sampler_skip((void *)block);
        return;
    }
    struct turn turn;
    sampler_enter(&turn, bytes, caller, thinning);
    sampler_leave(&turn, (void *)block, bytes);
}

ALWAYS_INLINE uintptr_t count_block(uint64_t mark, uintptr_t block, size_t bytes)
{
    if (block && mark == count_mark() && !passes_unsampled(bytes))
        sample_late(block, bytes, CALLER);
    return block;
}

static inline uint64_t before_resize(uintptr_t block)
{
    return may_be_sampled((void *)block) ? sampler_before_resize((void *)block) : 0;
}

static inline void after_resize(uintptr_t block, uint64_t date, bool is_freed)
{
    if (date)
        sampler_after_resize((void *)block, date, is_freed);
}

static inline void before_free(uintptr_t block)
{
    if (may_be_sampled((void *)block))
        sampler_free((void *)block);
}

/* With its terminator. */
static size_t string_bytes(uintptr_t string, size_t unit)
{
    size_t bytes = 0;
    while (unit == 1 ? *(const volatile char *)(string + bytes)
                     : *(const wchar_t *)(string + bytes))
        bytes += unit;
    return bytes + unit;
}

/* As posix_memalign(&block, alignment, size). */
ALWAYS_INLINE uintptr_t allocate_through_pointer(entry_point *real, PARAMETERS)
{
    uint64_t mark = count_mark();
    uintptr_t error = real(ARGUMENTS);
    count_block(mark, (int)error ? 0 : *(uintptr_t *)a, c);
    return error;
}

/* As reallocarr(&block, count, size). */
ALWAYS_INLINE uintptr_t resize_through_pointer(entry_point *real, PARAMETERS)
{
    uintptr_t old = a ? *(uintptr_t *)a : 0;
    uint64_t date = before_resize(old), mark = count_mark();
    uintptr_t error = real(ARGUMENTS);
    after_resize(old, date, !(int)error);
    count_block(mark, (int)error || !a ? 0 : *(uintptr_t *)a, bytes_of(b, c));
    return error;
}

/* xallocx(block, size, extra, flags) gives the block's real size, which is less if it failed. */
ALWAYS_INLINE uintptr_t resize_in_place(entry_point *real, PARAMETERS)
{
    uint64_t date = before_resize(a), mark = count_mark();
    size_t size = real(ARGUMENTS);
    after_resize(a, date, size >= b);
    count_block(mark, size >= b ? a : 0, size - b < c ? size : b + c);
    return size;
}

/* The program may have been given an aligned address within the block. */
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

#define ALLOCATES(name, bytes)                                  \
    static uintptr_t wrap_##name(PARAMETERS)                    \
    {                                                           \
        uint64_t mark = count_mark();                           \
        return count_block(mark, REAL(name)(ARGUMENTS), bytes); \
    }
#define RESIZES_OR_FREES(name, block, bytes, always_frees)           \
    static uintptr_t wrap_##name(PARAMETERS)                         \
    {                                                                \
        uint64_t date = before_resize(block), mark = count_mark();   \
        uintptr_t result = REAL(name)(ARGUMENTS);                    \
        after_resize(block, date, always_frees || result || !bytes); \
        return count_block(mark, result, bytes);                     \
    }
#define RESIZES(name, block, bytes) RESIZES_OR_FREES(name, block, bytes, false)
#define REPLACES(name, block, bytes) RESIZES_OR_FREES(name, block, bytes, true)
#define COPIES(name, unit, is_new)                                                          \
    static uintptr_t wrap_##name(PARAMETERS)                                                \
    {                                                                                       \
        uint64_t mark = count_mark();                                                       \
        uintptr_t copy = REAL(name)(ARGUMENTS);                                             \
        return copy && (is_new) ? count_block(mark, copy, string_bytes(copy, unit)) : copy; \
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

/*
 * A function counts as an allocator's if its library is the one behind malloc, or is mimalloc or
 * tcmalloc beside that. The C library's own versions call malloc and free, and need no wrapper.
 */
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

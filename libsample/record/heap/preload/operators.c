/*
 * C++'s operators new and delete. In the standard libraries and in allocators they amount to malloc
 * and free, so they are implemented here: each block is counted once, with its caller as the leaf.
 * If the program replaces any operator, all are forwarded, and only what reaches malloc is counted.
 */
#include "next.h"
#include "start.h"

static inline void *allocate(size_t size, size_t alignment)
{
    return alignment ? next.memalign(alignment, size ? size : 1) : next.malloc(size ? size : 1);
}

NEVER_INLINE void *allocate_sampled(size_t size, size_t alignment, const void *caller)
{
    uint32_t downsampling = sampler_downsample(size, caller);
    if (downsampling == SKIP_SAMPLE)
        return sampler_skip(allocate(size, alignment));
    struct sampler_call call;
    sampler_enter(&call, size, caller, downsampling);
    return sampler_leave(&call, allocate(size, alignment), size);
}

ALWAYS_INLINE void *allocate_counted(size_t size, size_t alignment, const void *caller)
{
    return count_unsampled(size) ? allocate(size, alignment)
                                 : allocate_sampled(size, alignment, caller);
}

/* If the allocation fails, the real operator calls the new-handler and throws. */
NEVER_INLINE void *new_slow_path(uintptr_t size, uintptr_t second, uintptr_t third,
                                 enum operator_id id, const void *caller)
{
    ensure_started();
    operator_function *real = next_operators[id];
    size_t alignment = id >= ID_ZnwmSt11align_val_t ? second : 0;
    void *block =
        operator_mode == USE_MALLOC || !real ? allocate_counted(size, alignment, caller) : NULL;
    return block || !real ? block : real(size, second, third);
}

NEVER_INLINE void delete_slow_path(uintptr_t block, uintptr_t second, uintptr_t third,
                                   enum operator_id id)
{
    ensure_started();
    if (operator_mode == FORWARD && next_operators[id])
        next_operators[id](block, second, third);
    else
        release((void *)block);
}

#define DEFINE_NEW(name, is_aligned)                                                      \
    EXPORTED void *name(uintptr_t size, uintptr_t second, uintptr_t third)                \
    {                                                                                     \
        void *block =                                                                     \
            !(is_aligned) && operator_mode == USE_MALLOC && size && count_unsampled(size) \
                ? next.malloc(size)                                                       \
                : NULL;                                                                   \
        return block ? block : new_slow_path(size, second, third, ID##name, CALLER);      \
    }
#define DEFINE_PLAIN_NEW(name) DEFINE_NEW(name, false)
#define DEFINE_ALIGNED_NEW(name) DEFINE_NEW(name, true)
#define DEFINE_DELETE(name)                                                \
    EXPORTED void name(uintptr_t block, uintptr_t second, uintptr_t third) \
    {                                                                      \
        if (operator_mode == USE_MALLOC)                                   \
            release((void *)block);                                        \
        else                                                               \
            delete_slow_path(block, second, third, ID##name);              \
    }

PLAIN_NEWS(DEFINE_PLAIN_NEW)
ALIGNED_NEWS(DEFINE_ALIGNED_NEW)
DELETES(DEFINE_DELETE)

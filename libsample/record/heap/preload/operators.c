/*
 * C++'s operators new and delete. Those of the standard libraries and of allocators are malloc and
 * free, so they are served here: each block is counted once, and its stack starts at its caller.
 * If the program replaces any of them, all are passed on, and only what reaches malloc is seen.
 * Those that no library defines are withdrawn, as a plugin may bring any of its own.
 */
#include "bindings.h"
#include "next.h"
#include "start.h"

/* Every form takes at most three words, which are passed on as they are. */
typedef void *operator_function(uintptr_t, uintptr_t, uintptr_t);

/* clang-format off */
#define PLAIN_NEWS(X) X(_Znwm) X(_Znam) X(_ZnwmRKSt9nothrow_t) X(_ZnamRKSt9nothrow_t)
#define ALIGNED_NEWS(X) \
    X(_ZnwmSt11align_val_t) X(_ZnwmSt11align_val_tRKSt9nothrow_t) \
    X(_ZnamSt11align_val_t) X(_ZnamSt11align_val_tRKSt9nothrow_t)
#define DELETES(X) \
    X(_ZdlPv) X(_ZdlPvm) X(_ZdlPvRKSt9nothrow_t) \
    X(_ZdaPv) X(_ZdaPvm) X(_ZdaPvRKSt9nothrow_t) \
    X(_ZdlPvSt11align_val_t) X(_ZdlPvmSt11align_val_t) X(_ZdlPvSt11align_val_tRKSt9nothrow_t) \
    X(_ZdaPvSt11align_val_t) X(_ZdaPvmSt11align_val_t) X(_ZdaPvSt11align_val_tRKSt9nothrow_t)
/* clang-format on */
#define OPERATORS(X) PLAIN_NEWS(X) ALIGNED_NEWS(X) DELETES(X)

#define ID(name) ID##name,
#define NAME(name) #name,
enum operator_id { OPERATORS(ID) OPERATOR_COUNT };
static const char *const names[OPERATOR_COUNT] = {OPERATORS(NAME)};

static operator_function *next_operators[OPERATOR_COUNT];
static enum mode { UNDECIDED, SERVES, PASSES_ON } mode;

static bool is_replaced(const char *name)
{
    return find_from(first_object(), name).object != own_object();
}

static bool is_like_malloc(const struct link_map *object)
{
    return !object || object == find_next("malloc").object ||
           after_part(object->l_name, "/libstdc++.") || after_part(object->l_name, "/libc++");
}

void operators_start(void)
{
    bool serves = !is_replaced("malloc");
    for (size_t id = 0; id < OPERATOR_COUNT; id++) {
        struct definition real = find_next(names[id]);
        next_operators[id] = (operator_function *)real.address;
        serves &= !is_replaced(names[id]) && is_like_malloc(real.object);
    }
    withdraw_unbacked(names, OPERATOR_COUNT);
    mode = serves ? SERVES : PASSES_ON;
}

static inline void *allocate(size_t size, size_t alignment)
{
    return alignment ? next.memalign(alignment, size ? size : 1) : next.malloc(size ? size : 1);
}

NEVER_INLINE void *allocate_sampled(size_t size, size_t alignment, const void *caller)
{
    uint32_t thinning = sampler_thin(size, caller);
    if (thinning == THINNED_OUT)
        return sampler_skip(allocate(size, alignment));
    struct turn turn;
    sampler_enter(&turn, size, caller, thinning);
    return sampler_leave(&turn, allocate(size, alignment), size);
}

ALWAYS_INLINE void *allocate_counted(size_t size, size_t alignment, const void *caller)
{
    return passes_unsampled(size) ? allocate(size, alignment)
                                  : allocate_sampled(size, alignment, caller);
}

/* Without memory, the real operator calls the handler and throws. */
NEVER_INLINE void *new_slowly(uintptr_t size, uintptr_t second, uintptr_t third,
                              enum operator_id id, const void *caller)
{
    ensure_started();
    operator_function *real = next_operators[id];
    size_t alignment = id >= ID_ZnwmSt11align_val_t ? second : 0;
    void *block = mode == SERVES || !real ? allocate_counted(size, alignment, caller) : NULL;
    return block || !real ? block : real(size, second, third);
}

NEVER_INLINE void delete_slowly(uintptr_t block, uintptr_t second, uintptr_t third,
                                enum operator_id id)
{
    ensure_started();
    if (mode == PASSES_ON && next_operators[id])
        next_operators[id](block, second, third);
    else
        release((void *)block);
}

#define DEFINE_NEW(name, is_aligned)                                                    \
    EXPORTED void *name(uintptr_t size, uintptr_t second, uintptr_t third)              \
    {                                                                                   \
        void *block = !(is_aligned) && mode == SERVES && size && passes_unsampled(size) \
                          ? next.malloc(size)                                           \
                          : NULL;                                                       \
        return block ? block : new_slowly(size, second, third, ID##name, CALLER);       \
    }
#define DEFINE_PLAIN_NEW(name) DEFINE_NEW(name, false)
#define DEFINE_ALIGNED_NEW(name) DEFINE_NEW(name, true)
#define DEFINE_DELETE(name)                                                \
    EXPORTED void name(uintptr_t block, uintptr_t second, uintptr_t third) \
    {                                                                      \
        if (mode == SERVES)                                                \
            release((void *)block);                                        \
        else                                                               \
            delete_slowly(block, second, third, ID##name);                 \
    }

PLAIN_NEWS(DEFINE_PLAIN_NEW)
ALIGNED_NEWS(DEFINE_ALIGNED_NEW)
DELETES(DEFINE_DELETE)

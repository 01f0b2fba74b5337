#include "next.h"

#include "bindings.h"

/* free has no slow path in which to check for start-up, so its first call lands here. */
static void first_free(void *block)
{
    next_resolve();
    next.free(block);
}

struct next_functions next = {.free = first_free};
uintptr_t loader_base;
operator_function *next_operators[OPERATOR_COUNT];
enum operator_mode operator_mode;

static bool is_replaced(const char *name)
{
    return find_from(first_object(), name).object != own_object();
}

static bool is_like_malloc(const struct link_map *object)
{
    return !object || object == find_next("malloc").object ||
           after_substring(object->l_name, "/libstdc++.") ||
           after_substring(object->l_name, "/libc++");
}

static void resolve_operators(void)
{
#define NAME(name) #name,
    static const char *const names[OPERATOR_COUNT] = {OPERATORS(NAME)};
    bool can_use_malloc = !is_replaced("malloc");
    for (size_t id = 0; id < OPERATOR_COUNT; id++) {
        struct definition real = find_next(names[id]);
        next_operators[id] = (operator_function *)real.address;
        can_use_malloc &= !is_replaced(names[id]) && is_like_malloc(real.object);
    }
    /* A plugin loaded later may bring its own definitions. */
    hide_unless_defined_later(names, OPERATOR_COUNT);
    operator_mode = can_use_malloc ? USE_MALLOC : FORWARD;
}

void next_resolve(void)
{
    if (operator_mode != UNRESOLVED)
        return;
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
    LOOK_UP(dlopen);
    LOOK_UP(mprotect);
    LOOK_UP(execve);
    LOOK_UP(prctl);
    LOOK_UP(syscall);
    loader_base = _r_debug.r_ldbase;
    /* Before glibc 2.34, dlopen is in libdl, which the program may not have loaded. */
    hide_unless_defined_later((const char *const[]){"dlopen"}, 1);
    resolve_operators();
}

void release_sampled(void *block)
{
    sampler_free(block);
    next.free(block);
}

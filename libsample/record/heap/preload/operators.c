/*
 * C++'s operators new and delete. Those of the standard libraries and of allocators are malloc and
 * free, so they are served here: each block is counted once, and its stack starts at its caller.
 * If the program replaces any of them, all are passed on, and only what reaches malloc is seen.
 * In a program without C++ they are withdrawn, as a plugin may bring any of its own.
 */
#include "plugins.h"
#include "sampler.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <string.h>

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

/* NULL for the stub by which a program that is not position-independent takes an address. */
static const char *file_of(const void *function)
{
    Dl_info place;
    const ElfW(Sym) *symbol = NULL;
    return function && dladdr1(function, &place, (void **)&symbol, RTLD_DL_SYMENT) &&
                   (!symbol || symbol->st_shndx != SHN_UNDEF)
               ? place.dli_fname
               : NULL;
}

static bool is_replaced(const char *name)
{
    const char *file = file_of(dlsym(RTLD_DEFAULT, name));
    return file && file != file_of((void *)is_replaced);
}

static bool is_like_malloc(const void *function)
{
    const char *file = file_of(function);
    return !file || file == file_of((void *)next.malloc) || strstr(file, "/libstdc++.") ||
           strstr(file, "/libc++");
}

/* Before main, or at the first use by a library that starts sooner. */
__attribute__((constructor)) static void decide(void)
{
    if (mode != UNDECIDED)
        return;
    int before = errno;
    size_t left = bytes_left;
    sampler_get_ready();
    bytes_left = SIZE_MAX;
    bool serves = !is_replaced("malloc");
    for (size_t id = 0; id < OPERATOR_COUNT; id++) {
        next_operators[id] = (operator_function *)dlsym(RTLD_NEXT, names[id]);
        serves &= !is_replaced(names[id]) && is_like_malloc((void *)next_operators[id]);
    }
    if (!next_operators[ID_Znwm])
        withdraw_symbols(names, OPERATOR_COUNT);
    /* The second call frees the message of the first. */
    dlerror();
    dlerror();
    mode = serves ? SERVES : PASSES_ON;
    bytes_left = left;
    errno = before;
}

/* A C++ library that a plugin brought in is to be found only from that plugin. */
static operator_function *find_next(enum operator_id id, const void *caller)
{
    if (next_operators[id])
        return next_operators[id];
    const char *files[] = {file_of(caller), "libstdc++.so.6", "libc++.so.1"};
    void *found = NULL;
    for (size_t i = 0; !found && i < sizeof files / sizeof *files; i++) {
        void *library = files[i] && *files[i] ? dlopen(files[i], RTLD_LAZY | RTLD_NOLOAD) : NULL;
        found = library ? dlsym(library, names[id]) : NULL;
        if (library)
            dlclose(library);
    }
    return (operator_function *)found;
}

static void *allocate(size_t size, size_t alignment)
{
    return alignment ? next.memalign(alignment, size ? size : 1) : next.malloc(size ? size : 1);
}

static void *allocate_counted(size_t size, size_t alignment)
{
    if (passes_unsampled(size))
        return allocate(size, alignment);
    struct turn turn = sampler_enter(size);
    return sampler_leave(turn, allocate(size, alignment), size);
}

/* Without memory, the real operator calls the handler and throws. */
__attribute__((noinline)) static void *new_slowly(uintptr_t size, uintptr_t second, uintptr_t third,
                                                  enum operator_id id, const void *caller)
{
    size_t alignment = id >= ID_ZnwmSt11align_val_t ? second : 0;
    decide();
    void *block = mode == SERVES ? allocate_counted(size, alignment) : NULL;
    operator_function *real = block ? NULL : find_next(id, caller);
    return real ? real(size, second, third) : block ? block : allocate_counted(size, alignment);
}

__attribute__((noinline)) static void delete_slowly(uintptr_t block, uintptr_t second,
                                                    uintptr_t third, enum operator_id id,
                                                    const void *caller)
{
    decide();
    operator_function *real = mode == SERVES ? NULL : find_next(id, caller);
    if (real)
        real(block, second, third);
    else
        release((void *)block);
}

#define DEFINE_NEW(name, is_aligned)                                                           \
    OFFERED void *name(uintptr_t size, uintptr_t second, uintptr_t third)                      \
    {                                                                                          \
        void *block = !(is_aligned) && mode == SERVES && size && passes_unsampled(size)        \
                          ? next.malloc(size)                                                  \
                          : NULL;                                                              \
        return block ? block                                                                   \
                     : new_slowly(size, second, third, ID##name, __builtin_return_address(0)); \
    }
#define DEFINE_PLAIN_NEW(name) DEFINE_NEW(name, false)
#define DEFINE_ALIGNED_NEW(name) DEFINE_NEW(name, true)
#define DEFINE_DELETE(name)                                                             \
    OFFERED void name(uintptr_t block, uintptr_t second, uintptr_t third)               \
    {                                                                                   \
        if (mode == SERVES)                                                             \
            release((void *)block);                                                     \
        else                                                                            \
            delete_slowly(block, second, third, ID##name, __builtin_return_address(0)); \
    }

PLAIN_NEWS(DEFINE_PLAIN_NEW)
ALIGNED_NEWS(DEFINE_ALIGNED_NEW)
DELETES(DEFINE_DELETE)

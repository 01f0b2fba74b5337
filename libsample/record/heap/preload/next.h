/* The functions that the program would call without this library, as with dlsym(RTLD_NEXT). */
#pragma once

#include "sampler.h"

extern HIDDEN struct next_functions {
    void *(*malloc)(size_t);
    void *(*calloc)(size_t, size_t);
    void *(*realloc)(void *, size_t);
    void (*free)(void *);
    void *(*memalign)(size_t, size_t);
    void *(*aligned_alloc)(size_t, size_t);
    int (*posix_memalign)(void **, size_t, size_t);
    void *(*valloc)(size_t);
    void *(*pvalloc)(size_t);
    void *(*dlopen)(const char *, int);
    int (*mprotect)(void *, size_t, int);
    int (*execve)(const char *, char *const[], char *const[]);
    int (*prctl)(int, ...);
    long (*syscall)(long, ...);
} next;
extern HIDDEN uintptr_t loader_base;

/* C++'s operators new and delete take at most three words, which are forwarded unchanged. */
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
enum operator_id { OPERATORS(ID) OPERATOR_COUNT };
extern HIDDEN operator_function *next_operators[OPERATOR_COUNT];
extern HIDDEN enum operator_mode { UNRESOLVED, USE_MALLOC, FORWARD } operator_mode;

/* Looks up all of the above. Later calls do nothing. */
void next_resolve(void);

HIDDEN void release_sampled(void *block);

static inline void release(void *block)
{
    (may_be_sampled(block) ? release_sampled : next.free)(block);
}

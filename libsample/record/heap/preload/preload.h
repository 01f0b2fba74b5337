/*
 * The library that a heap recording preloads into the profiled program.
 *
 * malloc.c, operators.c and allocators.c intercept each allocation, subtract its size from the
 * thread's countdown (sampler.h), and jump to the real allocator (next.h). When the countdown
 * expires, the block enters the set of sampled blocks (sampled_set.h), and a copy of the stack
 * (stack.h) goes to the recorder (messages.h). A free is sent only if its block is in that set.
 * downsampling.h bounds the total cost, and start.c initializes all of these.
 *
 * The library must work inside any program, so it keeps these invariants:
 * - It makes system calls only during start-up, before any of the program's code has run.
 * - It reads only memory that cannot be unmapped concurrently.
 * - It never blocks on a lock or allocates, so it is safe in a signal handler and after fork.
 * - It avoids the C library, whose functions another library may replace, and whose newer symbol
 *   versions an older loader would reject. This header provides the substitutes.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>

#define HIDDEN __attribute__((visibility("hidden")))
#define EXPORTED __attribute__((visibility("default")))
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#define ALWAYS_INLINE __attribute__((always_inline)) static inline
#define NEVER_INLINE __attribute__((noinline)) static
#define LENGTH_OF(array) (sizeof(array) / sizeof *(array))

#define load_relaxed(place) __atomic_load_n(place, __ATOMIC_RELAXED)
#define store_relaxed(place, value) __atomic_store_n(place, value, __ATOMIC_RELAXED)

/* Returns -ERRNO on failure, and does not change errno. */
#define system_call(number, ...) system_call_with(number, (const long[6]){__VA_ARGS__})

static inline long system_call_with(long number, const long arguments[6])
{
#ifdef __x86_64__
    register long fourth __asm__("r10") = arguments[3], fifth __asm__("r8") = arguments[4],
                         sixth __asm__("r9") = arguments[5];
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "r"(fourth),
                       "r"(fifth), "r"(sixth)
                     : "rcx", "r11", "memory");
    return number;
#else
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = arguments[0],
                     x1 __asm__("x1") = arguments[1], x2 __asm__("x2") = arguments[2],
                     x3 __asm__("x3") = arguments[3], x4 __asm__("x4") = arguments[4],
                     x5 __asm__("x5") = arguments[5];
    __asm__ volatile("svc 0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
#endif
}

static inline void relax_cpu(void)
{
#ifdef __x86_64__
    __asm__ volatile("pause");
#else
    __asm__ volatile("yield");
#endif
}

/* The text after the prefix, or NULL if the text does not start with it. */
static inline char *after_prefix(const char *text, const char *prefix)
{
    for (; *prefix; text++, prefix++)
        if (*text != *prefix)
            return NULL;
    return (char *)text;
}

/* The text after the first occurrence of `part`, or NULL. */
static inline char *after_substring(const char *text, const char *part)
{
    for (; *text; text++)
        if (after_prefix(text, part))
            return after_prefix(text, part);
    return NULL;
}

static inline bool same_text(const char *a, const char *b)
{
    const char *rest = after_prefix(a, b);
    return rest && !*rest;
}

/* The value that follows "NAME=" in an environment, or NULL. */
static inline char *find_variable(char *const *environment, const char *name_and_sign)
{
    for (; environment && *environment; environment++)
        if (after_prefix(*environment, name_and_sign))
            return after_prefix(*environment, name_and_sign);
    return NULL;
}

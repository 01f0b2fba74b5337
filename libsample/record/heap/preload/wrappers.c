/* Wrappers for functions that allocate nothing, but change what this library may safely do. */
#include "clock.h"
#include "next.h"
#include "stack.h"
#include "start.h"

#include <dlfcn.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

static bool is_confined;

/* The final call must be a tail call, since the loader takes its search path from the caller. */
EXPORTED void *dlopen(const char *file, int flags)
{
    ensure_started();
    if (flags & RTLD_DEEPBIND && sampler_state == ON)
        send_blind_spot(BLIND_IN_DEEP_BINDING);
    return next.dlopen ? next.dlopen(file, flags) : NULL;
}

EXPORTED int mprotect(void *start, size_t size, int protection)
{
    ensure_started();
    if (!(protection & PROT_READ))
        stack_note_guard_page(start);
    return next.mprotect(start, size, protection);
}

/* A program executed under a new seccomp filter is not profiled. The loader needs readlink just to
 * find this library, which the filter may forbid, so our entry is overwritten with separators. */
static void stop_preloading(char *const *environment)
{
    char *list = find_variable(environment, "LD_PRELOAD="),
         *end = list ? after_substring(list, PRELOAD_FILE) : NULL, *start = end;
    while (end && start > list && start[-1] != ':' && start[-1] != ' ')
        start--;
    if (!end ||
        !(after_substring(start, PRELOAD_FOLDER PRELOAD_FILE) || after_prefix(start, "/proc/")))
        return;
    while (start < end)
        *(volatile char *)start++ = ':';
}

/* Covers a copy of the environment that was made before the filter was installed. */
EXPORTED int execve(const char *path, char *const arguments[], char *const environment[])
{
    ensure_started();
    if (load_relaxed(&is_confined))
        stop_preloading(environment);
    return next.execve(path, arguments, environment);
}

enum restriction { NO_RESTRICTION, NO_COUNTER, FILTER };

static enum restriction restriction_by_prctl(long option, long value)
{
    if (option == PR_SET_SECCOMP)
        return value == SECCOMP_MODE_STRICT ? NO_COUNTER : FILTER;
    return option == PR_SET_TSC && value == PR_TSC_SIGSEGV ? NO_COUNTER : NO_RESTRICTION;
}

static enum restriction restriction_by_call(long number, long first, long second)
{
    if (number == SYS_seccomp && (int)first == SECCOMP_SET_MODE_STRICT)
        return NO_COUNTER;
    if (number == SYS_seccomp && (int)first == SECCOMP_SET_MODE_FILTER)
        return FILTER;
    return number == SYS_prctl ? restriction_by_prctl((int)first, second) : NO_RESTRICTION;
}

/* Libraries probe for seccomp with calls that fail, so only a success counts. */
static long apply_restriction(enum restriction restriction, uint64_t began_at, long result)
{
    if (result >= 0 && restriction == NO_COUNTER)
        clock_avoid_counter(began_at);
    if (result >= 0 && restriction == FILTER) {
        store_relaxed(&is_confined, true);
        stop_preloading(environ);
    }
    return result;
}

/* Like the C library's version, this forwards as many words as any option can take. */
EXPORTED int prctl(int option, ...)
{
    va_list list;
    va_start(list, option);
    long a = va_arg(list, long), b = va_arg(list, long), c = va_arg(list, long),
         d = va_arg(list, long);
    va_end(list);
    ensure_started();
    enum restriction restriction = restriction_by_prctl(option, a);
    uint64_t began_at = restriction ? clock_now() : 0;
    return (int)apply_restriction(restriction, began_at, next.prctl(option, a, b, c, d));
}

/* Declared with fixed parameters, which the ABI passes the same way, so that the common case is a
 * tail call. clone and sigreturn require that, and it keeps this frame out of profiles. */
EXPORTED long wrap_syscall(long number, long a, long b, long c, long d, long e,
                           long f) __asm__("syscall");

long wrap_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    ensure_started();
    enum restriction restriction = restriction_by_call(number, a, b);
    if (!restriction)
        return next.syscall(number, a, b, c, d, e, f);
    uint64_t began_at = clock_now();
    return apply_restriction(restriction, began_at, next.syscall(number, a, b, c, d, e, f));
}

/* Functions that allocate nothing, but after which this library must behave differently. */
#include "bindings.h"
#include "clock.h"
#include "messages.h"
#include "stack.h"
#include "start.h"

#include <dlfcn.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

static __typeof__(&dlopen) next_dlopen;
static __typeof__(&mprotect) next_mprotect;
static __typeof__(&execve) next_execve;
static __typeof__(&prctl) next_prctl;
static __typeof__(&syscall) next_syscall;
static bool is_confined;

void wrappers_start(void)
{
#define LOOK_UP(name) next_##name = (__typeof__(next_##name))find_next(#name).address
    LOOK_UP(dlopen);
    LOOK_UP(mprotect);
    LOOK_UP(execve);
    LOOK_UP(prctl);
    LOOK_UP(syscall);
    /* Before glibc 2.34 it is in libdl, which the program may not have. */
    withdraw_unbacked((const char *const[]){"dlopen"}, 1);
}

/* The last call must be a jump, as the loader takes its search path from the caller. */
EXPORTED void *dlopen(const char *file, int flags)
{
    ensure_started();
    if (flags & RTLD_DEEPBIND && stage == ON)
        send_blind_spot(BLIND_IN_DEEP_BINDING);
    return next_dlopen ? next_dlopen(file, flags) : NULL;
}

EXPORTED int mprotect(void *start, size_t size, int protection)
{
    ensure_started();
    if (!(protection & PROT_READ))
        stack_mind_guard(start);
    return next_mprotect(start, size, protection);
}

/*
 * A program that starts under a new filter is left out. Even to look for this library takes the
 * loader a readlink, which the filter may kill for; so our entry is blanked out with separators.
 */
static void stop_preloading(char *const *environment)
{
    char *list = find_variable(environment, "LD_PRELOAD="),
         *end = list ? after_part(list, PRELOAD_FILE) : NULL, *start = end;
    while (end && start > list && start[-1] != ':' && start[-1] != ' ')
        start--;
    if (!end || !(after_part(start, PRELOAD_FOLDER PRELOAD_FILE) || after_prefix(start, "/proc/")))
        return;
    while (start < end)
        *(volatile char *)start++ = ':';
}

/* For a copy of the environment that was made before the filter. */
EXPORTED int execve(const char *path, char *const arguments[], char *const environment[])
{
    ensure_started();
    if (load_relaxed(&is_confined))
        stop_preloading(environment);
    return next_execve(path, arguments, environment);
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
static long heed(enum restriction restriction, uint64_t began_at, long result)
{
    if (result >= 0 && restriction == NO_COUNTER)
        clock_avoid_counter(began_at);
    if (result >= 0 && restriction == FILTER) {
        store_relaxed(&is_confined, true);
        stop_preloading(environ);
    }
    return result;
}

/* Both are variadic, and like the C library's they pass on as many words as any call can have. */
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
    return (int)heed(restriction, began_at, next_prctl(option, a, b, c, d));
}

/*
 * With fixed parameters, which the ABI passes alike, the usual case is a jump. A clone or a
 * sigreturn needs that, and no profile shows a frame of ours.
 */
EXPORTED long wrap_syscall(long number, long a, long b, long c, long d, long e,
                           long f) __asm__("syscall");

long wrap_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    ensure_started();
    enum restriction restriction = restriction_by_call(number, a, b);
    if (!restriction)
        return next_syscall(number, a, b, c, d, e, f);
    uint64_t began_at = clock_now();
    return heed(restriction, began_at, next_syscall(number, a, b, c, d, e, f));
}

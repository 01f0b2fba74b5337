#include "common.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { CONTEXT_SIZE = 4400 }; /* a whole path and a few words */

void release_fd(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

sp_error *error_system(const char *format, ...)
{
    int cause = errno;
    char context[CONTEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    sp_error *error = sp_error_new(cause == ENOMEM ? SP_ERROR_MEMORY : SP_ERROR_SYSTEM, "%s: %s",
                                   context, strerror(cause));
    errno = cause;
    return error;
}

sp_error *error_context(sp_error *error, const char *format, ...)
{
    if (!error)
        return NULL;
    char context[CONTEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    sp_error *wrapped =
        sp_error_new(sp_error_kind_of(error), "%s: %s", context, sp_error_message(error));
    wrapped = error_with_code(wrapped, error_code(error));
    sp_error_free(error);
    return wrapped;
}

sp_error *error_first(sp_error *first, sp_error *second)
{
    if (!first)
        return second;
    sp_error_free(second);
    return first;
}

bool succeeded(sp_error *error)
{
    bool worked = !error;
    sp_error_free(error);
    return worked;
}

int64_t monotonic_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

void prefault(void *memory, size_t size)
{
    enum { POPULATE_WRITE = 23, WORTH_A_CALL = 1 << 17 }; /* madvise(2), from Linux 5.14 */
    if (size < WORTH_A_CALL)
        return;
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE), skipped = -(uintptr_t)memory & (page - 1);
    madvise((char *)memory + skipped, (size - skipped) & ~(page - 1), POPULATE_WRITE);
}

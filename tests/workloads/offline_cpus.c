/* Preloaded, it shows a machine with 128 possible CPUs, of which only the real ones are online. */
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

long sysconf(int name)
{
    long (*real)(int) = (long (*)(int))dlsym(RTLD_NEXT, "sysconf");
    return name == _SC_NPROCESSORS_CONF ? 128 : real(name);
}

/* A thread's event can be opened for an offline CPU, and never fires. */
long syscall(long number, ...)
{
    long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    long a[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        a[i] = va_arg(arguments, long);
    va_end(arguments);
    struct perf_event_attr silent = {.size = sizeof silent,
                                     .type = PERF_TYPE_SOFTWARE,
                                     .config = PERF_COUNT_SW_DUMMY,
                                     .exclude_kernel = 1};
    if (number == SYS_perf_event_open && (int)a[2] >= sysconf(_SC_NPROCESSORS_ONLN))
        return real(number, &silent, a[1], 0, a[3], a[4]);
    return real(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}

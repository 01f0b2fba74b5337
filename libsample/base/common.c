#include "common.h"

#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

const char *sp_version(void)
{
    return SAMPLE_VERSION;
}

void release_fd(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return ns_of(now);
}

int64_t monotonic_ns(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

int64_t realtime_ns(void)
{
    return read_clock(CLOCK_REALTIME);
}

int64_t thread_cpu_ns(void)
{
    return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

size_t usable_cpu_count(void)
{
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? (size_t)CPU_COUNT(&cpus) : 0;
}

void run_on_all_cpus(void *(*work)(void *), void *context, size_t limit)
{
    pthread_t threads[64];
    size_t wanted = MIN(usable_cpu_count(), MIN(limit, COUNT_OF(threads))), count = 0;
    while (count + 1 < wanted && pthread_create(&threads[count], NULL, work, context) == 0)
        count++;
    work(context);
    while (count)
        pthread_join(threads[--count], NULL);
}

void prefault(void *memory, size_t size)
{
    enum {
        POPULATE_WRITE = 23,         /* madvise(2), from Linux 5.14 */
        MIN_PREFAULT_SIZE = 1 << 17, /* a smaller range is not worth a system call */
    };
    if (size < MIN_PREFAULT_SIZE)
        return;
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE), skipped = -(uintptr_t)memory & (page - 1);
    madvise((char *)memory + skipped, (size - skipped) & ~(page - 1), POPULATE_WRITE);
}

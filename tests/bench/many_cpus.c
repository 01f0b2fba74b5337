/*
 * Preloaded into sprec, it shows a machine with $BUSY_CPUS more CPUs. It keeps the first samples
 * that the real ones take. Once those have gone quiet, it writes them to each added ring at 1 kHz,
 * as the kernel would and each for a thread of its own, for two seconds. Then it prints how many it
 * wrote and how many did not fit, and each thread's time, and ends the recording.
 */
#include "../workloads/burn.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

enum { MOST_FDS = 1 << 14, MOST_CPUS = 1024, KEPT_SAMPLES = 4000, TICKS = 2000 };
enum { PAGE = 4096, SAMPLE_RING = 4 << 20, FIRST_TID = 1 << 23 };

/* How sprec's samples begin. The chain, the registers and the stack follow. */
struct sample {
    struct perf_event_header header;
    uint64_t ip;
    uint32_t pid, tid;
    uint64_t time, counter, period, chain_length;
};

struct kept_sample {
    struct sample *start;
    size_t used; /* the kernel leaves the rest of the room for a stack untouched */
    uint64_t copied;
};

struct ring {
    struct perf_event_mmap_page *page;
    int fd;
    uint64_t position; /* up to which a real one was read, or at which an added one last woke */
};

static int cpu_of[MOST_FDS];
static bool is_added[MOST_FDS];
static struct ring rings[MOST_CPUS];
static struct kept_sample kept[KEPT_SAMPLES];
static size_t kept_count, register_count;
static long real_cpus, all_cpus;

static void copy_in_ring(const struct ring *ring, uint64_t at, void *bytes, size_t size,
                         bool writes)
{
    char *data = (char *)ring->page + PAGE;
    size_t start = at % SAMPLE_RING,
           first = size < SAMPLE_RING - start ? size : SAMPLE_RING - start;
    char *inside[] = {data + start, data}, *outside[] = {bytes, (char *)bytes + first};
    for (int i = 0; i < 2; i++)
        memcpy(writes ? inside[i] : outside[i], writes ? outside[i] : inside[i],
               i ? size - first : first);
}

static void keep_new_samples(struct ring *ring)
{
    static _Alignas(8) char record[1 << 16];
    struct sample *sample = (struct sample *)record;
    uint64_t head = ring->page ? __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE) : 0;
    for (; ring->position < head; ring->position += sample->header.size) {
        copy_in_ring(ring, ring->position, record, sizeof record, false);
        if (sample->header.type != PERF_RECORD_SAMPLE || kept_count == KEPT_SAMPLES)
            continue;
        uint64_t copied = *(uint64_t *)(record + sample->header.size - 8);
        size_t used = sizeof *sample + 8 * (sample->chain_length + register_count + 2) + copied;
        if (used < sample->header.size)
            kept[kept_count++] =
                (struct kept_sample){memcpy(malloc(used), record, used), used, copied};
    }
}

static bool write_sample(struct ring *ring, const struct kept_sample *from, uint64_t time)
{
    struct sample *sample = from->start;
    uint64_t head = ring->page->data_head, end = head + sample->header.size, copied = from->copied;
    if (end - __atomic_load_n(&ring->page->data_tail, __ATOMIC_ACQUIRE) > SAMPLE_RING)
        return false;
    sample->tid = FIRST_TID + (uint32_t)(ring - rings);
    sample->time = time;
    sample->counter = 0;
    copy_in_ring(ring, head, sample, from->used, true);
    copy_in_ring(ring, end - sizeof copied, &copied, sizeof copied, true);
    __atomic_store_n(&ring->page->data_head, end, __ATOMIC_RELEASE);
    if (end - ring->position > SAMPLE_RING / 2) {
        ring->position = end;
        eventfd_write(ring->fd, 1);
    }
    return true;
}

static void print_threads(const char *when)
{
    DIR *tasks = opendir("/proc/self/task");
    for (struct dirent *task; (task = readdir(tasks));) {
        char path[300], words[2][32] = {""};
        for (int i = 0; i < 2 && task->d_name[0] != '.'; i++) {
            snprintf(path, sizeof path, "/proc/self/task/%s/%s", task->d_name,
                     i ? "schedstat" : "comm");
            FILE *file = fopen(path, "r");
            if (!file || fscanf(file, "%31s", words[i]) != 1 || fclose(file) != 0)
                abort();
        }
        if (words[0][0])
            printf("%s %s %s\n", when, words[0], words[1]);
    }
    closedir(tasks);
}

static void *replay(void *unused)
{
    pthread_setname_np(pthread_self(), "kernel");
    for (int quiet = 0; quiet < 200 || kept_count < 100; usleep(1000)) {
        size_t before = kept_count;
        for (long cpu = 0; cpu < real_cpus; cpu++)
            keep_new_samples(&rings[cpu]);
        quiet = kept_count == before ? quiet + 1 : 0;
    }
    pthread_setschedparam(pthread_self(), SCHED_FIFO, &(struct sched_param){1}); /* if root */
    print_threads("before");
    long written = 0, lost = 0;
    double start = seconds_on(CLOCK_MONOTONIC), next = start;
    for (long tick = 0; tick < TICKS; tick++) {
        double now = seconds_on(CLOCK_MONOTONIC);
        /* A real kernel is never behind, so this does not catch up with a flood either. */
        next = (next < now - 0.005 ? now - 0.005 : next) + 0.001;
        if (next > now)
            usleep((unsigned)((next - now) * 1e6));
        for (long cpu = real_cpus; cpu < all_cpus; cpu++) {
            const struct kept_sample *sample = &kept[(size_t)(tick + cpu * 997) % kept_count];
            bool fits =
                write_sample(&rings[cpu], sample, (uint64_t)(seconds_on(CLOCK_MONOTONIC) * 1e9));
            written += fits;
            lost += !fits;
        }
    }
    double seconds = seconds_on(CLOCK_MONOTONIC) - start;
    print_threads("after");
    printf("replay written %ld\nreplay lost %ld\nreplay seconds %f\n", written, lost, seconds);
    fflush(stdout);
    kill(getpid(), SIGTERM);
    return unused;
}

__attribute__((constructor)) static void start(void)
{
    pthread_t thread;
    sigset_t all, before;
    const char *count = getenv("BUSY_CPUS");
    real_cpus = REAL(sysconf)(_SC_NPROCESSORS_CONF);
    all_cpus = real_cpus + (count ? strtol(count, NULL, 10) : 0);
    unsetenv("LD_PRELOAD");
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    pthread_create(&thread, NULL, replay, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

long sysconf(int name)
{
    return name == _SC_NPROCESSORS_CONF ? all_cpus : REAL(sysconf)(name);
}

/* Without this list, sprec takes all CPUs to be online. */
int open(const char *path, int flags, unsigned mode)
{
    return strcmp(path, "/sys/devices/system/cpu/online") != 0 ? REAL(open)(path, flags, mode) : -1;
}

long syscall(long number, ...)
{
    long a[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        a[i] = va_arg(arguments, long);
    va_end(arguments);
    bool opens = number == SYS_perf_event_open, adds = opens && (int)a[2] >= real_cpus;
    if (adds && (int)a[1] >= FIRST_TID) { /* the replayed threads do not exist */
        errno = ESRCH;
        return -1;
    }
    long fd = adds ? eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)
                   : REAL(syscall)(number, a[0], a[1], a[2], a[3], a[4], a[5]);
    if (opens && fd >= 0 && fd < MOST_FDS) {
        uint64_t registers = ((struct perf_event_attr *)a[0])->sample_regs_user;
        register_count = registers ? (size_t)__builtin_popcountll(registers) : register_count;
        cpu_of[fd] = (int)a[2];
        is_added[fd] = adds;
    }
    return fd;
}

static bool is_ours(int fd)
{
    return fd >= 0 && fd < MOST_FDS && is_added[fd];
}

int close(int fd)
{
    if (is_ours(fd))
        is_added[fd] = false;
    return REAL(close)(fd);
}

int ioctl(int fd, unsigned long request, void *argument)
{
    return is_ours(fd) ? 0 : REAL(ioctl)(fd, request, argument);
}

void *mmap(void *at, size_t size, int access, int flags, int fd, off_t offset)
{
    struct perf_event_mmap_page *page =
        is_ours(fd)
            ? REAL(mmap)(NULL, size, access, MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0)
            : REAL(mmap)(at, size, access, flags, fd, offset);
    if (is_ours(fd)) {
        page->data_offset = PAGE;
        page->data_size = size - PAGE;
    }
    if (fd >= 0 && flags == MAP_SHARED && size == SAMPLE_RING + PAGE)
        rings[cpu_of[fd]] = (struct ring){page, fd, 0};
    return page;
}

/* A ring tells of a wake-up once. */
static int take_wakes(const struct pollfd *watched, nfds_t count, int result)
{
    for (nfds_t i = 0; i < count; i++)
        if (watched[i].revents && is_ours(watched[i].fd))
            eventfd_read(watched[i].fd, &(eventfd_t){0});
    return result;
}

int ppoll(struct pollfd *watched, nfds_t count, const struct timespec *timeout,
          const sigset_t *mask)
{
    return take_wakes(watched, count, REAL(ppoll)(watched, count, timeout, mask));
}

int poll(struct pollfd *watched, nfds_t count, int timeout)
{
    return take_wakes(watched, count, REAL(poll)(watched, count, timeout));
}

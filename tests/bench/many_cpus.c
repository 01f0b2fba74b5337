/*
 * Preloaded into sprec, this emulates $BUSY_CPUS extra CPUs. It saves the first samples from the
 * real CPUs. When those go idle, it replays the samples into each extra ring at 1 kHz for two
 * seconds, as the kernel would, with one thread id per ring. It then prints the samples written and
 * lost and the CPU time of each of sprec's threads, and ends the recording.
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

enum { MAX_FDS = 1 << 14, MAX_CPUS = 1024, MAX_SAVED_SAMPLES = 4000, TICKS = 2000 };
enum { PAGE = 4096, SAMPLE_RING = 4 << 20, FIRST_TID = 1 << 23 };

/* The start of sprec's sample records. The call chain, the registers and the stack follow. */
struct sample {
    struct perf_event_header header;
    uint64_t ip;
    uint32_t pid, tid;
    uint64_t time, counter, period, chain_length;
};

struct saved_sample {
    struct sample *start;
    size_t used; /* the kernel does not write the unused part of the stack area */
    uint64_t copied;
};

struct ring {
    struct perf_event_mmap_page *page;
    int fd;
    uint64_t position; /* real: the read position; emulated: the head at the last wake-up */
};

static int cpu_of[MAX_FDS];
static bool emulated_fds[MAX_FDS];
static struct ring rings[MAX_CPUS];
static struct saved_sample saved[MAX_SAVED_SAMPLES];
static size_t saved_count, register_count;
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

static void save_new_samples(struct ring *ring)
{
    static _Alignas(8) char record[1 << 16];
    struct sample *sample = (struct sample *)record;
    uint64_t head = ring->page ? __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE) : 0;
    for (; ring->position < head; ring->position += sample->header.size) {
        copy_in_ring(ring, ring->position, record, sizeof record, false);
        /* The kernel waits for sprec, not for this thread, and may have overwritten the record. */
        head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
        if (head - ring->position > SAMPLE_RING / 2) {
            ring->position = head;
            return;
        }
        if (sample->header.type != PERF_RECORD_SAMPLE || saved_count == MAX_SAVED_SAMPLES)
            continue;
        uint64_t copied = *(uint64_t *)(record + sample->header.size - 8);
        size_t used = sizeof *sample + 8 * (sample->chain_length + register_count + 2) + copied;
        if (used < sample->header.size)
            saved[saved_count++] =
                (struct saved_sample){memcpy(malloc(used), record, used), used, copied};
    }
}

static bool write_sample(struct ring *ring, const struct saved_sample *from, uint64_t time)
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
    for (int quiet = 0; quiet < 200 || saved_count < 100; usleep(1000)) {
        size_t before = saved_count;
        for (long cpu = 0; cpu < real_cpus; cpu++)
            save_new_samples(&rings[cpu]);
        quiet = saved_count == before ? quiet + 1 : 0;
    }
    pthread_setschedparam(pthread_self(), SCHED_FIFO, &(struct sched_param){1}); /* if root */
    print_threads("before");
    long written = 0, lost = 0;
    double start = seconds_on(CLOCK_MONOTONIC), next = start;
    for (long tick = 0; tick < TICKS; tick++) {
        double now = seconds_on(CLOCK_MONOTONIC);
        /* A real kernel never falls behind, so limit the burst of samples after a delay. */
        next = (next < now - 0.005 ? now - 0.005 : next) + 0.001;
        if (next > now)
            usleep((unsigned)((next - now) * 1e6));
        for (long cpu = real_cpus; cpu < all_cpus; cpu++) {
            const struct saved_sample *sample = &saved[(size_t)(tick + cpu * 997) % saved_count];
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

/* If this file cannot be opened, sprec assumes that all CPUs are online. */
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
    bool opens = number == SYS_perf_event_open, emulates = opens && (int)a[2] >= real_cpus;
    if (emulates && (int)a[1] >= FIRST_TID) { /* the replayed threads do not exist */
        errno = ESRCH;
        return -1;
    }
    long fd = emulates ? eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)
                       : REAL(syscall)(number, a[0], a[1], a[2], a[3], a[4], a[5]);
    if (opens && fd >= 0 && fd < MAX_FDS) {
        uint64_t registers = ((struct perf_event_attr *)a[0])->sample_regs_user;
        register_count = registers ? (size_t)__builtin_popcountll(registers) : register_count;
        cpu_of[fd] = (int)a[2];
        emulated_fds[fd] = emulates;
    }
    return fd;
}

static bool is_emulated(int fd)
{
    return fd >= 0 && fd < MAX_FDS && emulated_fds[fd];
}

int close(int fd)
{
    if (is_emulated(fd))
        emulated_fds[fd] = false;
    return REAL(close)(fd);
}

int ioctl(int fd, unsigned long request, void *argument)
{
    return is_emulated(fd) ? 0 : REAL(ioctl)(fd, request, argument);
}

void *mmap(void *at, size_t size, int access, int flags, int fd, off_t offset)
{
    struct perf_event_mmap_page *page =
        is_emulated(fd)
            ? REAL(mmap)(NULL, size, access, MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0)
            : REAL(mmap)(at, size, access, flags, fd, offset);
    if (is_emulated(fd)) {
        page->data_offset = PAGE;
        page->data_size = size - PAGE;
    }
    if (fd >= 0 && flags == MAP_SHARED && size == SAMPLE_RING + PAGE)
        rings[cpu_of[fd]] = (struct ring){page, fd, 0};
    return page;
}

/* A perf ring reports each wake-up only once. */
static int consume_wakeups(const struct pollfd *watched, nfds_t count, int result)
{
    for (nfds_t i = 0; i < count; i++)
        if (watched[i].revents && is_emulated(watched[i].fd))
            eventfd_read(watched[i].fd, &(eventfd_t){0});
    return result;
}

int ppoll(struct pollfd *watched, nfds_t count, const struct timespec *timeout,
          const sigset_t *mask)
{
    return consume_wakeups(watched, count, REAL(ppoll)(watched, count, timeout, mask));
}

int poll(struct pollfd *watched, nfds_t count, int timeout)
{
    return consume_wakeups(watched, count, REAL(poll)(watched, count, timeout));
}

#include "ring.h"

#include "access.h"

#include "libsample/record/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PREFETCHED_BYTES = 512, LARGEST_TASK_RING = 256 << 10, LARGEST_SWITCH_RING = 1 << 20 };

bool ring_map(struct ring *ring, uint32_t cpu, size_t size, size_t wake_at, bool *was_refused)
{
    struct perf_event_attr attributes = dummy_event();
    attributes.watermark = true;
    attributes.wakeup_watermark = (uint32_t)wake_at;
    size_t page = (size_t)sysconf(_SC_PAGESIZE), mapped_size = MAX(size, page) + page;
    int fd = event_open(&attributes, 0, cpu, false);
    *was_refused = fd < 0;
    void *memory =
        fd < 0 ? MAP_FAILED : mmap(NULL, mapped_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory != MAP_FAILED) {
        *ring = (struct ring){fd, memory, mapped_size};
        return true;
    }
    int cause = errno;
    release_fd(&fd);
    errno = cause;
    return false;
}

void ring_unmap(struct ring *ring)
{
    if (ring->header)
        munmap(ring->header, ring->mapped_size);
    release_fd(&ring->fd);
    *ring = (struct ring){.fd = -1};
}

sp_error *ring_drain(struct ring *ring, size_t largest, bool *was_full,
                     sp_error *(*consume)(void *context, struct perf_record record), void *context)
{
    const uint8_t *data = (const uint8_t *)ring->header + ring->header->data_offset;
    uint64_t size = ring->header->data_size,
             head = __atomic_load_n(&ring->header->data_head, __ATOMIC_ACQUIRE);
    uint8_t joined[1 << 16];
    *was_full = false;
    for (uint64_t tail = ring->header->data_tail; tail < head;) {
        size_t at = (size_t)(tail & (size - 1)), before_end = (size_t)size - at;
        const uint8_t *start = data + at;
        struct perf_event_header header;
        memcpy(&header, start, sizeof header);
        if (header.size < sizeof header)
            return sp_error_new(SP_ERROR_SYSTEM, "the kernel wrote a perf record without a size");
        /* Another CPU wrote the ring. Samples are all one size, so we know where the next start. */
        for (uint64_t line = 0; line < PREFETCHED_BYTES; line += 64)
            __builtin_prefetch(data + ((tail + 2 * (uint64_t)header.size - 8 + line) & (size - 1)));
        if (header.size > before_end) {
            start = memcpy(joined, start, before_end);
            memcpy(joined + before_end, data, header.size - before_end);
        }
        struct bytes body = {start + sizeof header, header.size - sizeof header};
        TRY(consume(context, (struct perf_record){header.type, header.misc,
                                                  cursor_over(body, HOST_BIG_ENDIAN)}));
        /* We may lose our CPU at any record, and the ring fill up meanwhile. */
        uint64_t latest = __atomic_load_n(&ring->header->data_head, __ATOMIC_ACQUIRE);
        if (!*was_full && largest && latest - tail + largest > size) {
            *was_full = true;
            head = latest;
        }
        tail += header.size;
        __atomic_store_n(&ring->header->data_tail, tail, __ATOMIC_RELEASE);
    }
    return NULL;
}

static size_t power_of_two_within(size_t room, size_t least, size_t most)
{
    size_t size = most;
    while (size > least && size + (size_t)sysconf(_SC_PAGESIZE) > room)
        size /= 2;
    return size;
}

/* All of a user's processes share one allowance; beyond it, each has its own limit. */
static size_t lockable_for_each_cpu(size_t cpu_count)
{
    struct rlimit own;
    getrlimit(RLIMIT_MEMLOCK, &own);
    if (own.rlim_cur == RLIM_INFINITY || kernel_setting("kernel/perf_event_paranoid", 2) < 0 ||
        task_status_field((uint32_t)getpid(), "CapEff", 16) >> CAP_IPC_LOCK & 1)
        return SIZE_MAX;
    size_t shared = (size_t)MAX(kernel_setting("kernel/perf_event_mlock_kb", 516), 0) << 10;
    return shared / 3 * 2 + own.rlim_cur / cpu_count;
}

struct ring_sizes ring_sizes_for(size_t cpu_count, size_t largest, bool with_switches)
{
    size_t room = lockable_for_each_cpu(cpu_count), page = (size_t)sysconf(_SC_PAGESIZE);
    struct ring_sizes sizes = {0};
    sizes.samples = power_of_two_within(room - MIN(room, (size_t)8 * SMALLEST_RING),
                                        SMALLEST_SAMPLE_RING, largest);
    room -= MIN(room, sizes.samples + page);
    if (with_switches) {
        sizes.switches = power_of_two_within(room / 2, SMALLEST_RING, LARGEST_SWITCH_RING);
        room -= MIN(room, sizes.switches + page);
    }
    sizes.tasks = power_of_two_within(room, SMALLEST_RING, LARGEST_TASK_RING);
    return sizes;
}

sp_error *list_online_cpus(id_vec *cpus)
{
    /* As in 0-3,8,10-11 */
    char text[4096];
    SCOPED_FD fd = open("/sys/devices/system/cpu/online", O_RDONLY | O_CLOEXEC);
    uint64_t possible = (uint64_t)sysconf(_SC_NPROCESSORS_CONF), first, last;
    const char *at = read_again(fd, text, sizeof text) ? text : "0-99999";
    cpus->count = 0;
    for (; parse_decimal(&at, &first); at += *at == ',') {
        at += *at == '-';
        last = parse_decimal(&at, &last) ? last : first;
        for (; first <= last && first < possible; first++)
            TRY(vec_push(cpus, (uint32_t)first));
    }
    return NULL;
}

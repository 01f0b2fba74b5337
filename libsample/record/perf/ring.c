#include "ring.h"

#include "access.h"

#include "libsample/record/os/procfs.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PREFETCHED_BYTES = 512, MAX_TASK_RING = 256 << 10, MAX_SWITCH_RING = 1 << 20 };
enum { MAX_CALL_RING = 1 << 20 }; /* 100 ms of hits at the highest rate */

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
        *ring = (struct ring){fd, cpu, memory, mapped_size};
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

static const uint8_t *data_at(const struct ring *ring, uint64_t position)
{
    return (const uint8_t *)ring->header + ring->header->data_offset +
           (position & (ring->header->data_size - 1));
}

/* Its size is 0 if it is invalid: the kernel may be overwriting a record that was consumed. */
static struct perf_event_header header_at(const struct ring *ring, uint64_t position)
{
    struct perf_event_header header;
    memcpy(&header, data_at(ring, position), sizeof header);
    if (header.size < sizeof header || header.size > ring->header->data_size)
        header.size = 0;
    return header;
}

static struct perf_record record_at(const struct ring *ring, uint64_t position,
                                    struct perf_event_header header, uint8_t *joined)
{
    const uint8_t *start = data_at(ring, position);
    size_t before_end = (size_t)(data_at(ring, 0) + ring->header->data_size - start);
    if (header.size > before_end) {
        start = memcpy(joined, start, before_end);
        memcpy(joined + before_end, data_at(ring, 0), header.size - before_end);
    }
    struct bytes body = {start + sizeof header, header.size - sizeof header};
    return (struct perf_record){header.type, header.misc, cursor_over(body, HOST_BIG_ENDIAN)};
}

bool ring_peek_last_sample(const struct ring *ring, const struct perf_layout *layout,
                           uint64_t start, uint64_t end, uint8_t *joined, struct event *sample)
{
    struct perf_event_header header, last = {0};
    uint64_t last_at = 0;
    if (end - start >= ring->header->data_size)
        return false;
    for (; start < end && (header = header_at(ring, start)).size; start += header.size)
        if (header.type == PERF_RECORD_SAMPLE) {
            last = header;
            last_at = start;
        }
    return last.size && start == end &&
           perf_record_decode(layout, record_at(ring, last_at, last, joined), sample, NULL);
}

static sp_error *copy_record(const struct ring *ring, const struct perf_layout *layout,
                             uint64_t *position, struct event **copy)
{
    uint8_t joined[MAX_PERF_RECORD];
    struct perf_event_header header = header_at(ring, *position);
    if (!header.size)
        return sp_error_new(SP_ERROR_SYSTEM, "the kernel wrote a perf record without a size");
    /* Another CPU wrote the ring. Samples have equal sizes, so later ones can be prefetched. */
    for (uint64_t line = 0; line < PREFETCHED_BYTES; line += 64)
        __builtin_prefetch(data_at(ring, *position + 2 * (uint64_t)header.size - 8 + line));
    struct perf_record record = record_at(ring, *position, header, joined);
    struct event event;
    struct perf_extras extras;
    if (!perf_record_decode(layout, record, &event, &extras))
        return sp_error_new(SP_ERROR_SYSTEM,
                            "the kernel wrote a perf record of type %u that is too short",
                            record.type);
    *position += header.size;
    if (extras.raw.left)
        event.text = cursor_take(&extras.raw, extras.raw.left);
    return event.kind == EVENT_NONE ? NULL : allocated(*copy = event_copy(&event));
}

sp_error *ring_take(struct ring *ring, struct ring_cursor *cursor, struct event **event)
{
    __u64 *shared_tail = &ring->header->data_tail;
    for (*event = NULL; !*event;) {
        __u64 tail = __atomic_load_n(shared_tail, __ATOMIC_SEQ_CST);
        uint64_t next = tail;
        if (tail >= cursor->end)
            return NULL;
        SCOPED_MEMORY struct event *copy = NULL;
        sp_error *error = copy_record(ring, cursor->layout, &next, &copy);
        if (copy && cursor->held)
            __atomic_store_n(cursor->held, copy->time, __ATOMIC_SEQ_CST);
        cursor->room = (size_t)(ring->header->data_size - (ring_head(ring) - tail));
        if (!__atomic_compare_exchange_n(shared_tail, &tail, error ? tail : next, false,
                                         __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {
            sp_error_free(error);
            continue;
        }
        TRY(error);
        *event = TAKE(copy);
    }
    return NULL;
}

static size_t power_of_two_within(size_t room, size_t minimum, size_t maximum)
{
    size_t size = maximum;
    while (size > minimum && size + (size_t)sysconf(_SC_PAGESIZE) > room)
        size /= 2;
    return size;
}

/* A user's processes share perf_event_mlock_kb; beyond that, each has RLIMIT_MEMLOCK. */
static size_t lockable_per_cpu(size_t cpu_count)
{
    struct rlimit own;
    getrlimit(RLIMIT_MEMLOCK, &own);
    if (own.rlim_cur == RLIM_INFINITY || kernel_setting("kernel/perf_event_paranoid", 2) < 0 ||
        task_status_field((uint32_t)getpid(), "CapEff", 16) >> CAP_IPC_LOCK & 1)
        return SIZE_MAX;
    size_t shared = (size_t)MAX(kernel_setting("kernel/perf_event_mlock_kb", 516), 0) << 10;
    return shared / 3 * 2 + own.rlim_cur / cpu_count;
}

struct ring_sizes ring_sizes_for(size_t cpu_count, size_t largest, bool with_switches,
                                 bool with_calls)
{
    size_t room = lockable_per_cpu(cpu_count), page = (size_t)sysconf(_SC_PAGESIZE);
    struct ring_sizes sizes = {0};
    if (with_calls) {
        sizes.calls = power_of_two_within(room / 4, MIN_RING, MAX_CALL_RING);
        room -= MIN(room, sizes.calls + page);
    }
    sizes.samples =
        power_of_two_within(room - MIN(room, (size_t)8 * MIN_RING), MIN_SAMPLE_RING, largest);
    room -= MIN(room, sizes.samples + page);
    if (with_switches) {
        sizes.switches = power_of_two_within(room / 2, MIN_RING, MAX_SWITCH_RING);
        room -= MIN(room, sizes.switches + page);
    }
    sizes.tasks = power_of_two_within(room, MIN_RING, MAX_TASK_RING);
    return sizes;
}

sp_error *list_online_cpus(id_vec *cpus)
{
    /* For example: 0-3,8,10-11 */
    char text[4096];
    uint64_t possible = (uint64_t)sysconf(_SC_NPROCESSORS_CONF), first, last;
    bool is_known = read_small_file("/sys/devices/system/cpu/online", text, sizeof text);
    const char *at = is_known ? text : "0-99999";
    cpus->count = 0;
    for (; parse_decimal(&at, &first); at += *at == ',') {
        at += *at == '-';
        last = parse_decimal(&at, &last) ? last : first;
        for (; first <= last && first < possible; first++)
            TRY(vec_push(cpus, (uint32_t)first));
    }
    return NULL;
}

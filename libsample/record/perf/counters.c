#include "counters.h"

#include "libsample/record/procfs.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    SMALLEST_RING = 1 << 17, /* two of the largest records */
    USUAL_RING = 4 << 20,
    LARGEST_RING = 16 << 20,
    SMALLEST_STACK_COPY = 8192,
    STACK_BYTES_PER_SECOND = 256 << 20,
    ATTACH_ATTEMPTS = 8,
    PREFETCHED_BYTES = 512,
};

static void describe(struct counters *counters, const struct engine *engine)
{
    const struct record_options *options = engine->options;
    const struct event_type *event = counters->event;
    uint32_t stack_size = options->stack_size ? options->stack_size
                                              : MAX(STACK_BYTES_PER_SECOND / options->rate,
                                                    (uint32_t)SMALLEST_STACK_COPY);
    counters->attributes = (struct perf_event_attr){
        .size = sizeof counters->attributes,
        .type = event ? event->type : PERF_TYPE_SOFTWARE,
        .config = event ? event->config : PERF_COUNT_SW_CPU_CLOCK,
        /* How often an event occurs is not known beforehand, so the kernel adjusts its period. */
        .freq = event != NULL,
        .sample_period = event ? options->rate : (uint64_t)engine->period_ns,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN |
                       PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER |
                       (event ? PERF_SAMPLE_PERIOD : 0),
        .read_format = FORMAT_LOST,
        .sample_regs_user = arch_host()->perf_mask,
        .sample_stack_user = MIN(stack_size, (uint32_t)MAX_STACK_COPY) & ~7u,
        .disabled = true,
        .enable_on_exec = !options->pid && !options->whole_machine,
        .inherit = !options->whole_machine,
        .exclude_hv = true,
        .exclude_idle = options->whole_machine && !event,
        .exclude_callchain_user = true,
        .mmap = true,
        .mmap2 = true,
        .build_id = true,
        .comm = true,
        .comm_exec = true,
        .task = true,
        .context_switch = options->wall,
        .sample_id_all = true,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
        .watermark = true,
    };
}

/* Gives up what an older kernel lacks, and kernel samples if they are not allowed. */
static int open_counter(struct counters *counters, pid_t tid, int cpu)
{
    struct perf_event_attr *attributes = &counters->attributes;
    for (;;) {
        int fd = (int)syscall(SYS_perf_event_open, attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
        if (fd >= 0 || counters->fds.count)
            return fd;
        if (errno == EINVAL && attributes->read_format)
            attributes->read_format = 0;
        else if (errno == EINVAL && attributes->build_id)
            attributes->build_id = false;
        else if ((errno == EACCES || errno == EPERM) && !attributes->exclude_kernel)
            attributes->exclude_kernel = attributes->exclude_callchain_kernel = true;
        else
            return fd;
    }
}

static sp_error *explain_failure(const struct counters *counters,
                                 const struct record_options *options, bool *denied)
{
    int cause = errno;
    long paranoid = kernel_setting("kernel/perf_event_paranoid", 2),
         needed = options->whole_machine ? 0 : 2;
    if (counters->event && (cause == ENOENT || cause == EOPNOTSUPP || cause == ENODEV))
        return error_argument("this machine cannot sample the event '%s' (virtual machines often "
                              "have no hardware counters)",
                              counters->event->name);
    *denied = cause != EMFILE && cause != ENOMEM && cause != ESRCH;
    if (cause == EACCES && paranoid > needed && geteuid() != 0)
        return sp_error_new(
            SP_ERROR_SYSTEM,
            "perf_event_open is denied (allow it with: sysctl kernel.perf_event_paranoid=%ld)",
            needed);
    if (cause == EACCES && options->pid)
        return sp_error_new(
            SP_ERROR_SYSTEM,
            "perf_event_open is denied for process %d, which takes its owner or root",
            options->pid);
    if (cause == EPERM || cause == EACCES || cause == ENOSYS)
        return sp_error_new(SP_ERROR_SYSTEM, "perf_event_open is denied (in a container, allow it "
                                             "in the seccomp profile or with --cap-add PERFMON)");
    errno = cause;
    return error_system("perf_event_open failed");
}

static sp_error *open_on_cpu(struct counters *counters, const struct record_options *options,
                             int cpu, bool *denied)
{
    bool has_ring = false;
    vec_each (tid, &counters->threads) {
        TRY(vec_reserve(&counters->fds, counters->fds.count + 1));
        int fd = open_counter(counters, (pid_t)*tid, cpu);
        bool offline = errno == ENODEV && cpu > 0;
        if (fd < 0 && (errno == ESRCH || offline))
            continue;
        if (fd < 0)
            return explain_failure(counters, options, denied);
        TRY(vec_push(&counters->fds, fd));
        if (!has_ring)
            TRY(vec_push(&counters->rings, (struct ring){.fd = fd, .cpu = cpu}));
        has_ring = true;
    }
    return NULL;
}

static bool map_rings(struct counters *counters, size_t size)
{
    size += (size_t)sysconf(_SC_PAGESIZE);
    vec_each (ring, &counters->rings) {
        void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd, 0);
        if (memory == MAP_FAILED)
            return false;
        ring->header = memory;
        ring->mapped_size = size;
    }
    return true;
}

/* Each CPU's first descriptor has the ring; the other threads' follow it in `fds`. */
static sp_error *share_rings(struct counters *counters)
{
    const struct ring *ring = counters->rings.items;
    vec_each (fd, &counters->fds) {
        if (ring != vec_last(&counters->rings) && ring[1].fd == *fd)
            ring++;
        if (*fd != ring->fd && ioctl(*fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) != 0)
            return error_system("cannot share a perf ring buffer");
    }
    return NULL;
}

static sp_error *list_targets(const struct engine *engine, id_vec *threads)
{
    if (engine->options->pid)
        return list_tasks(engine_target(engine), threads);
    threads->count = 0;
    return vec_push(threads, engine->options->whole_machine ? UINT32_MAX : engine_target(engine));
}

/* A thread that starts while we attach may or may not inherit the counters, so we start over. */
static sp_error *open_all(struct counters *counters, struct engine *engine, bool *denied)
{
    SCOPED_MEMORY id_vec after = {0};
    for (int attempt = 1;; attempt++) {
        counters_close(counters);
        TRY(list_targets(engine, &counters->threads));
        for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++)
            TRY(open_on_cpu(counters, engine->options, cpu, denied));
        if (!counters->rings.count)
            return error_argument("process %u has ended", engine_target(engine));
        TRY(list_targets(engine, &after));
        bool settled = !after.count || memmem(counters->threads.items,
                                              counters->threads.count * sizeof *after.items,
                                              vec_last(&after), sizeof *after.items);
        if (settled || attempt == ATTACH_ATTEMPTS) {
            engine->counts.unwatched = !settled;
            return NULL;
        }
    }
}

sp_error *counters_open(struct counters *counters, struct engine *engine, bool *denied)
{
    TRY(event_type_named(engine->options->event, &counters->event));
    describe(counters, engine);
    /* The largest ring that the limit on locked memory allows. */
    for (size_t size = engine->options->rate > 2 * DEFAULT_RATE || counters->event ? LARGEST_RING
                                                                                   : USUAL_RING;
         ; size /= 2) {
        counters->attributes.wakeup_watermark =
            (uint32_t)(size / (engine->options->rate > DEFAULT_RATE || size < USUAL_RING ? 3 : 2));
        TRY(open_all(counters, engine, denied));
        if (map_rings(counters, size))
            break;
        *denied = size == SMALLEST_RING;
        if (*denied)
            return error_system("cannot map a perf ring buffer (raise ulimit -l)");
    }
    engine->sees_kernel = !counters->attributes.exclude_kernel;
    if (!engine->sees_kernel && counters->event && equal(counters->event->name, "context-switches"))
        return error_argument(
            "context switches happen in the kernel, which takes root or "
            "kernel.perf_event_paranoid=1 to sample; --wall shows waits without that");
    TRY(share_rings(counters));
    vec_each (fd, &counters->fds)
        if (!counters->attributes.enable_on_exec && ioctl(*fd, PERF_EVENT_IOC_ENABLE, 0) != 0)
            return error_system("cannot start a perf counter");
    return NULL;
}

void counters_stop(struct counters *counters, int64_t *total, int64_t *lost)
{
    *total = *lost = 0;
    vec_each (fd, &counters->fds) {
        int64_t values[2] = {0};
        ioctl(*fd, PERF_EVENT_IOC_DISABLE, 0);
        if (read(*fd, values, sizeof values) > 0) {
            *total += values[0];
            *lost += values[1];
        }
    }
}

void counters_close(struct counters *counters)
{
    vec_each (ring, &counters->rings)
        if (ring->header)
            munmap(ring->header, ring->mapped_size);
    vec_each (fd, &counters->fds)
        close(*fd);
    vec_free(&counters->rings);
    vec_free(&counters->fds);
    vec_free(&counters->threads);
}

sp_error *ring_drain(struct ring *ring,
                     sp_error *(*consume)(void *context, struct perf_record record), void *context)
{
    const uint8_t *data = (const uint8_t *)ring->header + ring->header->data_offset;
    uint64_t size = ring->header->data_size,
             head = __atomic_load_n(&ring->header->data_head, __ATOMIC_ACQUIRE);
    uint8_t joined[1 << 16];
    for (uint64_t tail = ring->header->data_tail; tail < head;) {
        size_t at = (size_t)(tail & (size - 1)), before_end = (size_t)size - at;
        const uint8_t *start = data + at;
        struct perf_event_header header;
        memcpy(&header, start, sizeof header);
        if (header.size < sizeof header)
            return sp_error_new(SP_ERROR_SYSTEM, "the kernel wrote a perf record without a size");
        /* Another CPU wrote the ring. Samples are all one size, so we know where later ones start.
         */
        for (uint64_t line = 0; line < PREFETCHED_BYTES; line += 64)
            __builtin_prefetch(data + ((tail + 2 * (uint64_t)header.size - 8 + line) & (size - 1)));
        if (header.size > before_end) {
            start = memcpy(joined, start, before_end);
            memcpy(joined + before_end, data, header.size - before_end);
        }
        struct bytes body = {start + sizeof header, header.size - sizeof header};
        TRY(consume(context, (struct perf_record){header.type, header.misc,
                                                  cursor_over(body, HOST_BIG_ENDIAN)}));
        tail += header.size;
        __atomic_store_n(&ring->header->data_tail, tail, __ATOMIC_RELEASE);
    }
    return NULL;
}

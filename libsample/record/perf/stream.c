#include "stream.h"

#include "libsample/record/os/procfs.h"

#include <errno.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { MAX_SWITCH_RECORD = 128, MAX_TASK_RECORD = PATH_MAX + 256 };
enum { FEW_RINGS = 16, RECORDS_PER_ROUND = 512, MIN_QUOTA = 4 }; /* see quota_per_ring() */
#define HOTPLUG_POLL_NS (250 * NS_PER_MS)

static bool map_ring(struct stream *stream, uint32_t cpu, size_t size, bool *was_refused)
{
    struct stream_ring *ring = &stream->rings.items[cpu];
    if (!ring_map(&ring->ring, cpu, size, stream->wake_divisor ? size / stream->wake_divisor : 1,
                  was_refused))
        return false;
    stream->recorder->watched.items[ring->slot].fd = ring->ring.fd;
    return true;
}

static void unmap_rings(struct stream *stream)
{
    vec_each (ring, &stream->rings)
        ring_unmap(&ring->ring);
    stream_watch(stream, false);
}

sp_error *stream_map(struct stream *stream, size_t size, size_t minimum, bool *denied)
{
    SCOPED_MEMORY id_vec online = {0};
    TRY(list_online_cpus(&online));
    stream->clock_offset = record_clock_offset();
    for (long cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++) {
        struct stream_ring ring = {.ring.fd = -1, .last_time = (uint64_t)monotonic_ns()};
        TRY(recorder_watch(stream->recorder, -1, &ring.slot));
        TRY(vec_push(&stream->rings, ring));
    }
    for (stream->ring_size = size; stream->ring_size >= minimum; stream->ring_size /= 2) {
        bool is_mapped = true, was_refused = false;
        vec_each (cpu, &online)
            is_mapped = is_mapped && map_ring(stream, *cpu, stream->ring_size, &was_refused);
        if (is_mapped)
            return NULL;
        if (was_refused)
            return explain_open_failure(stream->recorder->options, &(struct perf_event_attr){0}, 0,
                                        denied);
        unmap_rings(stream);
    }
    *denied = true;
    return error_system("cannot map a perf ring buffer (raise ulimit -l)");
}

static sp_error *redirect(const struct stream *stream, const struct counter *counter)
{
    int ring = stream->rings.items[counter->cpu].ring.fd;
    return ring < 0 || ioctl(counter->fd, PERF_EVENT_IOC_SET_OUTPUT, ring) == 0
               ? NULL
               : error_system("cannot share a perf ring buffer");
}

sp_error *stream_add_counter(struct stream *stream, struct perf_event_attr *attributes,
                             uint32_t tid, uint32_t cpu, bool *opened)
{
    TRY(vec_reserve(&stream->counters, stream->counters.count + 1));
    struct counter counter = {event_open(attributes, tid, cpu, !stream->counters.count), tid, cpu,
                              false};
    *opened = counter.fd >= 0;
    if (!*opened)
        return NULL;
    TRY(vec_push(&stream->counters, counter));
    return redirect(stream, &counter);
}

sp_error *stream_open(struct stream *stream, const id_vec *threads, bool *denied)
{
    const struct record_options *options = stream->recorder->options;
    struct perf_event_attr *attributes = &stream->attributes;
    attributes->inherit = !options->whole_machine;
    attributes->enable_on_exec = recorder_follows_command(stream->recorder);
    attributes->read_format = PERF_FORMAT_TOTAL_TIME_RUNNING | FORMAT_LOST;
    vec_each (tid, threads)
        for (uint32_t cpu = 0; cpu < stream->rings.count; cpu++) {
            bool opened;
            TRY(stream_add_counter(stream, attributes, *tid, cpu, &opened));
            bool is_offline = errno == ENODEV && stream->rings.items[cpu].ring.fd < 0;
            if (!opened && errno != ESRCH && !is_offline)
                return explain_open_failure(options, attributes, *tid, denied);
        }
    return stream->counters.count ? NULL
                                  : error_argument("process %u has ended", options->pids.items[0]);
}

struct perf_event_attr stream_own_attributes(const struct stream *stream)
{
    struct perf_event_attr own = stream->attributes;
    own.inherit = own.mmap = own.mmap2 = own.build_id = own.comm = own.task = false;
    own.disabled = own.enable_on_exec;
    return own;
}

void stream_remove_counter(struct stream *stream, int fd)
{
    size_t at = stream->counters.count;
    while (stream->counters.items[--at].fd != fd)
        continue;
    close(fd);
    stream->counters.items[at] = stream->counters.items[--stream->counters.count];
}

void stream_close_counters(struct stream *stream)
{
    vec_each (counter, &stream->counters)
        close(counter->fd);
    vec_free(&stream->counters);
}

sp_error *stream_enable(struct stream *stream)
{
    vec_each (counter, &stream->counters)
        if (!stream->attributes.enable_on_exec && ioctl(counter->fd, PERF_EVENT_IOC_ENABLE, 0) != 0)
            return error_system("cannot start a perf counter");
    return NULL;
}

void stream_watch(struct stream *stream, bool watches)
{
    vec_each (ring, &stream->rings)
        stream->recorder->watched.items[ring->slot].fd = watches ? ring->ring.fd : -1;
}

bool stream_has_woken(const struct stream *stream)
{
    vec_each (ring, &stream->rings)
        if (stream->recorder->watched.items[ring->slot].revents)
            return true;
    return false;
}

struct perf_layout stream_layout(const struct stream *stream)
{
    return (struct perf_layout){.sample_type = stream->attributes.sample_type,
                                .user_registers = stream->attributes.sample_regs_user,
                                .sample_id_all = true,
                                .arch = arch_host()};
}

static sp_error *post_owned(struct stream *stream, uint32_t cpu, struct event *owned)
{
    SCOPED_MEMORY struct event *event = owned;
    stream->rings.items[cpu].last_time = event->time += (uint64_t)stream->clock_offset;
    if (event->kind == EVENT_LOST)
        stream->lost += event->lost.count;
    if (event->kind == EVENT_SAMPLE)
        event->sample.cpu = cpu;
    if (event->kind == EVENT_SWITCH)
        event->context_switch.cpu = cpu;
    return !stream->accept || stream->accept(stream->context, event)
               ? event_queue_push_owned(&stream->recorder->queue, TAKE(event))
               : NULL;
}

/* Rereading /proc closes a gap in mappings; a gap in switches closes immediately. */
static sp_error *post_gap(struct stream *stream, uint64_t since)
{
    struct event gap = {.kind = EVENT_GAP, .time = since, .gap = {stream->gap, .begins = true}};
    if (stream->gap == GAP_NONE)
        return NULL;
    TRY(recorder_post(stream->recorder, &gap));
    gap.time = 0;
    gap.gap.begins = false;
    return stream->gap == GAP_IN_SWITCHES ? recorder_post(stream->recorder, &gap) : NULL;
}

/* A CPU that comes online already has counters, but no ring. */
static sp_error *map_new_cpus(struct stream *stream, int64_t now)
{
    SCOPED_MEMORY id_vec online = {0};
    bool all_mapped = true, was_refused;
    stream->next_hotplug_poll = now + HOTPLUG_POLL_NS;
    vec_each (ring, &stream->rings)
        all_mapped &= ring->ring.fd >= 0;
    if (!all_mapped)
        TRY(list_online_cpus(&online));
    vec_each (cpu, &online) {
        struct stream_ring *ring = &stream->rings.items[*cpu];
        if (ring->ring.fd >= 0)
            continue;
        if (!map_ring(stream, *cpu, stream->ring_size, &was_refused)) {
            TRY(recorder_note(stream->recorder, "cpus",
                              "CPU %u came online but was not sampled: too little locked memory "
                              "(raise ulimit -l)",
                              *cpu));
            continue;
        }
        vec_each (counter, &stream->counters)
            if (counter->cpu == *cpu)
                TRY(redirect(stream, counter));
        TRY(post_gap(stream, (uint64_t)now));
    }
    return NULL;
}

/* How many records a round takes from each ring. Emptying many at once needs fresh memory, which
 * can be so slow to fault in that they overflow meanwhile, making the next round just as large. */
static size_t quota_per_ring(const struct stream *stream)
{
    size_t busy = 0;
    vec_each (ring, &stream->rings)
        busy += ring->ring.header && !ring_is_empty(&ring->ring);
    return stream->limits_rounds && busy > FEW_RINGS
               ? MAX(RECORDS_PER_ROUND / busy, (size_t)MIN_QUOTA)
               : SIZE_MAX;
}

static sp_error *drain(struct stream *stream, struct stream_ring *ring, size_t quota)
{
    struct perf_layout layout = stream_layout(stream);
    struct ring_cursor cursor = {.layout = &layout, .end = ring_head(&ring->ring)};
    size_t largest = stream->gap == GAP_IN_SWITCHES
                         ? MAX_SWITCH_RECORD
                         : MAX_TASK_RECORD + stream->attributes.sample_stack_user;
    for (bool was_full = false; quota; quota--) {
        struct event *event;
        TRY(ring_take(&ring->ring, &cursor, &event));
        if (!event)
            return was_full ? post_gap(stream, ring->last_time) : NULL;
        TRY(post_owned(stream, ring->ring.cpu, event));
        stream->was_nearly_full |= cursor.room < stream->ring_size / 4;
        /* We may be preempted at any record, and the ring may fill meanwhile. */
        if (!was_full && stream->gap != GAP_NONE && cursor.room < largest) {
            was_full = true;
            cursor.end = ring_head(&ring->ring);
        }
    }
    if (!ring_is_empty(&ring->ring)) {
        stream->has_more = true;
        stream->recorder->complete_until =
            MIN(stream->recorder->complete_until, (int64_t)ring->last_time);
    }
    return NULL;
}

static sp_error *collect_drained(struct stream *stream)
{
    struct recorder *recorder = stream->recorder;
    uint64_t held;
    SCOPED(saved_events_free) struct saved_event *list = drainers_take(&stream->drainers, &held);
    for (struct saved_event *saved = list; saved; saved = saved->next)
        TRY(post_owned(stream, saved->cpu, TAKE(saved->event)));
    if (held != NOTHING_HELD)
        recorder->complete_until =
            MIN(recorder->complete_until, (int64_t)(held + (uint64_t)stream->clock_offset - 1));
    return NULL;
}

sp_error *stream_collect(struct stream *stream, int64_t now)
{
    size_t quota = quota_per_ring(stream);
    stream->has_more = false;
    vec_each (ring, &stream->rings)
        if (ring->ring.header)
            TRY(drain(stream, ring, quota));
    TRY(collect_drained(stream));
    return now >= stream->next_hotplug_poll ? map_new_cpus(stream, now) : NULL;
}

sp_error *stream_start_drainers(struct stream *stream, size_t threads)
{
    struct drainers *drainers = &stream->drainers;
    /* Only the sampling thread can determine where a gap begins. */
    if (stream->gap != GAP_NONE || threads <= drainers->count)
        return NULL;
    if (!drainers->rings.count) {
        drainers->layout = stream_layout(stream);
        vec_each (ring, &stream->rings)
            if (ring->ring.header)
                TRY(vec_push(&drainers->rings, ring->ring));
    }
    drainers_grow(drainers, threads);
    return NULL;
}

struct stream_totals stream_read(const struct stream *stream, size_t counter_count)
{
    struct stream_totals totals = {0};
    for (size_t i = 0; i < MIN(counter_count, stream->counters.count); i++) {
        int64_t values[3] = {0};
        if (read(stream->counters.items[i].fd, values, sizeof values) > 0)
            totals = (struct stream_totals){totals.count + values[0], totals.running_ns + values[1],
                                            totals.lost + values[2]};
    }
    return totals;
}

sp_error *stream_stop(struct stream *stream)
{
    vec_each (counter, &stream->counters)
        ioctl(counter->fd, PERF_EVENT_IOC_DISABLE, 0);
    uint64_t lost = (uint64_t)stream_read(stream, SIZE_MAX).lost;
    drainers_stop(&stream->drainers);
    stream->limits_rounds = false;
    TRY(stream_collect(stream, 0));
    if (lost <= stream->lost)
        return NULL;
    /* The kernel's count includes losses that no PERF_RECORD_LOST has reported. */
    struct event rest = {.kind = EVENT_LOST, .lost.count = lost - stream->lost};
    stream->lost = lost;
    return recorder_post(stream->recorder, &rest);
}

void stream_free(struct stream *stream)
{
    drainers_free(&stream->drainers);
    stream_close_counters(stream);
    unmap_rings(stream);
    vec_free(&stream->rings);
}

sp_error *list_target_threads(const struct recorder *recorder, id_vec *threads)
{
    SCOPED_MEMORY id_vec of_one = {0};
    threads->count = 0;
    if (!recorder->processes.count)
        return vec_push(threads, recorder->options->whole_machine ? UINT32_MAX : 0);
    vec_each (pid, &recorder->processes) {
        TRY(list_tasks(*pid, &of_one));
        TRY(vec_append(threads, of_one.items, of_one.count));
    }
    return NULL;
}

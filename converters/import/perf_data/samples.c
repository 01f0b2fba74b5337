/* Assigns each sample to its event's metric, and reconstructs its call chain. */
#include "reader.h"

#include <linux/perf_event.h>

/* No processor has code here, so these addresses can represent guest and hypervisor frames. */
#define GUEST_ADDRESS (UINT64_C(1) << 63)

static const char *const guest_frames[] = {
    [PERF_RECORD_MISC_HYPERVISOR] = "[hypervisor]",
    [PERF_RECORD_MISC_GUEST_KERNEL] = FRAME_GUEST_KERNEL,
    [PERF_RECORD_MISC_GUEST_USER] = FRAME_GUEST_USER,
};

static void name_by_number(const struct perf_event *event, struct text *name)
{
    static const char *const hardware[] = {
        "cycles",
        "instructions",
        "cache-references",
        "cache-misses",
        "branches",
        "branch-misses",
        "bus-cycles",
        "stalled-cycles-frontend",
        "stalled-cycles-backend",
        "ref-cycles",
    };
    static const char *const software[] = {
        "cpu-clock",    "task-clock",   "page-faults",      "context-switches", "cpu-migrations",
        "minor-faults", "major-faults", "alignment-faults", "emulation-faults", "dummy"};
    if (event->type == PERF_TYPE_HARDWARE && (uint32_t)event->config < COUNT_OF(hardware))
        text_add(name, hardware[(uint32_t)event->config]);
    else if (event->type == PERF_TYPE_SOFTWARE && event->config < COUNT_OF(software))
        text_add(name, software[event->config]);
    else
        text_printf(name, "event-%u-%" PRIx64, event->type, event->config);
}

static bool counts_time(const struct perf_event *event)
{
    return event->type == PERF_TYPE_SOFTWARE && event->config <= PERF_COUNT_SW_TASK_CLOCK;
}

/* Names follow the order of the events, so that they do not depend on which is sampled first. */
static sp_error *name_metrics(struct perf_reader *reader)
{
    while (reader->metrics.list.count < reader->events.count) {
        const struct perf_event *event = &reader->events.items[reader->metrics.list.count];
        SCOPED_TEXT numbered = {0};
        name_by_number(event, &numbered);
        TRY(text_check(&numbered));
        TRY(event_metrics_add(&reader->metrics, event->name ? event->name : text_string(&numbered),
                              counts_time(event) ? text_string(&numbered) : NULL));
    }
    return NULL;
}

static sp_error *queue_sample(struct perf_reader *reader, struct perf_event *source,
                              struct event *event)
{
    if (!source->metric) {
        struct event_metric *named = perf_metric_of(reader, source);
        TRY(event_metric_use(named, reader->profile));
        TRY(trace_add_metric(reader->trace, named->metric, ROLE_PLAIN, &source->metric));
    }
    event->sample.metric = source->metric;
    return event_queue_push(&reader->queue, event);
}

/* One sample carries the running totals of a whole group; each event gets its increase. */
static sp_error *queue_group(struct perf_reader *reader, struct perf_event *leader,
                             struct event *event, struct perf_counters counters)
{
    for (uint64_t i = 0; i < counters.count; i++) {
        struct cursor entry = cursor_split(&counters.entries, counters.entry_size),
                      id_field = entry;
        cursor_take(&id_field, counters.id_offset);
        uint64_t value = cursor_u64(&entry),
                 key[] = {cursor_u64(&id_field), leader->inherits ? event->tid : 0};
        struct perf_event *member = perf_event_with_id(reader, key[0]);
        uint32_t known;
        TRY(intern(&reader->counter_keys, key, sizeof key, &known));
        TRY(vec_extend_to(&reader->counter_values, known + 1));
        uint64_t *before = &reader->counter_values.items[known];
        event->sample.weight = (int64_t)((value >= *before ? value - *before : value) & INT64_MAX);
        *before = value;
        if (member || i == 0)
            TRY(queue_sample(reader, member ? member : leader, event));
        event->sample.count = 0;
        event->capture.source = STACK_REPEATED;
        event->stack = event->chain = (struct bytes){0};
    }
    return NULL;
}

/* Since Linux 6.16, the raw payload contains the thread, its waiting time and its stack. */
static bool read_off_cpu_payload(struct cursor in, struct event *event)
{
    event->pid = cursor_u32(&in);
    event->tid = cursor_u32(&in);
    event->sample.weight = (int64_t)cursor_u64(&in);
    event->chain = cursor_take_array(&in, cursor_u64(&in), sizeof(uint64_t));
    struct cursor leaf = cursor_at(event->chain, sizeof(uint64_t), in.big_endian);
    event->capture.ip = cursor_u64(&leaf);
    event->capture.in_kernel = event->capture.wants_unwind = event->capture.has_registers = false;
    return !in.failed && event->sample.weight >= 0;
}

/* The host's symbols do not apply to a guest's addresses, even where the addresses overlap. */
static sp_error *replace_guest_stack(struct perf_reader *reader, unsigned mode, struct event *event)
{
    for (unsigned i = 0; i < COUNT_OF(guest_frames) && !reader->has_guest_frames; i++)
        if (guest_frames[i])
            TRY(trace_apply(reader->trace, &(struct event){.kind = EVENT_MAP,
                                                           .pid = KERNEL_PID,
                                                           .text = event_text(guest_frames[i]),
                                                           .map = {GUEST_ADDRESS + i, .size = 1,
                                                                   .is_function = true}}));
    reader->has_guest_frames = true;
    reader->counts.in_guests += mode != PERF_RECORD_MISC_HYPERVISOR;
    return chains_replace(&reader->chains, GUEST_ADDRESS + mode, event);
}

sp_error *perf_read_sample(struct perf_reader *reader, struct perf_event *source,
                           struct event *event, const struct perf_extras *extras)
{
    struct sample_event *sample = &event->sample;
    bool has_payload = source->is_off_cpu && extras->raw.left;
    if (has_payload && !read_off_cpu_payload(extras->raw, event)) {
        reader->counts.damaged++;
        return NULL;
    }
    TRY(name_metrics(reader));
    reader->counts.samples++;
    reader->counts.with_latency += extras->latency != 0;
    source->has_samples = true;
    source->in_kernel |= event->capture.in_kernel;
    source->not_unwound |= event->stack.size && !event->capture.has_registers;
    if (source->has_frequency && !has_payload &&
        !(source->layout.sample_type & PERF_SAMPLE_PERIOD)) {
        bool is_clock = counts_time(source);
        sample->weight = is_clock ? NS_PER_S / MAX(sample->weight, 1) : 1;
        reader->counts.unweighted += !is_clock;
    }
    bool is_guest =
        extras->mode < COUNT_OF(guest_frames) && guest_frames[extras->mode] && !has_payload;
    if (!is_guest)
        TRY(chains_rebuild(&reader->chains, &source->layout, extras, event));
    source->has_stacks |= event->chain.size || source->layout.sample_type &
                                                   (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER);
    if (is_guest)
        TRY(replace_guest_stack(reader, extras->mode, event));
    return extras->counters.count ? queue_group(reader, source, event, extras->counters)
                                  : queue_sample(reader, source, event);
}

/* The kernel's records: each goes to its event's metric, and through the trace in time order. */
#include "reader.h"

#include <linux/perf_event.h>

/* A recording without rounds is ordered within this much. */
#define MOST_QUEUED_BYTES ((size_t)128 << 20)

sp_error *perf_start_trace(struct perf_reader *reader)
{
    if (reader->trace)
        return NULL;
    const struct conversion *conversion = reader->conversion;
    TRY(trace_new(&(struct origin){.paths = &conversion->options->paths,
                                   .arch = reader->arch,
                                   .recorded_at = conversion->modified},
                  &reader->trace));
    /* Kernel addresses that no mapping claims are still the kernel's. */
    return trace_apply(reader->trace, &(struct event){.kind = EVENT_MAP,
                                                      .pid = KERNEL_PID,
                                                      .text = event_text("[kernel.unmapped]"),
                                                      .map.size = UINT64_MAX});
}

static void name_by_number(const struct perf_event *event, struct text *name)
{
    static const char *const hardware[] = {"cycles",
                                           "instructions",
                                           "cache-references",
                                           "cache-misses",
                                           "branches",
                                           "branch-misses",
                                           "bus-cycles",
                                           "stalled-cycles-frontend",
                                           "stalled-cycles-backend",
                                           "ref-cycles"};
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

static sp_error *add_metric(struct perf_reader *reader, struct perf_event *event)
{
    SCOPED_TEXT given = {0};
    SCOPED_TEXT name = {0};
    bool is_clock = counts_time(event);
    if (event->name && !is_clock)
        text_add(&given, event->name);
    else
        name_by_number(event, &given);
    sp_metric metric = perf_event_metric(text_string(&given), &name);
    TRY(text_check(&name));
    /* Two clocks measure the same time, which must not be counted twice. */
    size_t index;
    bool is_known = succeeded(sp_profile_find_metric(reader->profile, metric.name, &index));
    vec_each (other, &reader->events)
        if (is_known && is_clock && other->metric == index && other->config != event->config) {
            metric.name = text_string(&given);
            is_known = succeeded(sp_profile_find_metric(reader->profile, metric.name, &index));
        }
    if (is_known && index == 0)
        return error_format("an event is named 'samples'");
    TRY(trace_add_metric(reader->trace, metric, METRIC_PLAIN, &event->metric));
    return is_known ? NULL : sp_profile_add_metric(reader->profile, metric.name, metric.unit);
}

static sp_error *queue_sample(struct perf_reader *reader, struct perf_event *source,
                              struct event *event)
{
    if (!source->metric)
        TRY(add_metric(reader, source));
    event->sample.metric = source->metric;
    return event_queue_push(&reader->queue, event);
}

/* One sample carries the running totals of a whole group; each event gets what it has gained. */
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
        event->sample.source = STACK_REPEATED;
        event->stack = event->chain = (struct bytes){0};
    }
    return NULL;
}

static sp_error *take_sample(struct perf_reader *reader, struct perf_event *source,
                             struct event *event, struct perf_counters counters)
{
    reader->first_sample_time =
        reader->samples++ ? MIN(reader->first_sample_time, event->time) : event->time;
    reader->last_sample_time = MAX(reader->last_sample_time, event->time);
    reader->with_stacks += event->chain.size || event->sample.wants_unwind;
    if (source->has_frequency && !(source->layout.sample_type & PERF_SAMPLE_PERIOD)) {
        bool is_clock = counts_time(source);
        event->sample.weight = is_clock ? NS_PER_S / MAX(event->sample.weight, 1) : 1;
        reader->unweighted += !is_clock;
    }
    return counters.count ? queue_group(reader, source, event, counters)
                          : queue_sample(reader, source, event);
}

sp_error *perf_read_kernel_record(struct perf_reader *reader, struct perf_record record)
{
    if (!reader->events.count)
        return error_format("a record comes before any event is described");
    TRY(perf_start_trace(reader));
    struct perf_event *source = reader->events.items;
    if (reader->events.count > 1) {
        struct perf_event *named =
            perf_event_with_id(reader, perf_record_id(&source->layout, record));
        reader->strays += !named && record.type == PERF_RECORD_SAMPLE;
        source = named ? named : source;
    }
    source->layout.arch = reader->arch;
    struct event event;
    struct perf_counters counters;
    if (!perf_record_decode(&source->layout, record, &event, &counters)) {
        reader->damaged++;
        return NULL;
    }
    /* What perf makes up itself has no time, and belongs where it stands. */
    if (!event.time || event.time == UINT64_MAX)
        event.time = reader->latest_time;
    reader->latest_time = MAX(reader->latest_time, event.time);
    if (event.kind == EVENT_SAMPLE)
        TRY(take_sample(reader, source, &event, counters));
    else if (event.kind == EVENT_MAP || event.kind == EVENT_NAME || event.kind == EVENT_FORK ||
             event.kind == EVENT_EXIT)
        TRY(event_queue_push(&reader->queue, &event));
    else if (event.kind == EVENT_LOST)
        *(event.lost.repeats_others ? &reader->lost_in_tally : &reader->lost) += event.lost.count;
    reader->throttled += event.kind == EVENT_THROTTLE;
    while (reader->queue.bytes > MOST_QUEUED_BYTES)
        TRY(perf_apply_events(reader, reader->queue.heap.items[0].time));
    return NULL;
}

sp_error *perf_apply_events(struct perf_reader *reader, uint64_t until)
{
    for (;;) {
        SCOPED_MEMORY struct event *event = event_queue_pop(&reader->queue, until);
        if (!event)
            return NULL;
        TRY(trace_apply(reader->trace, event));
    }
}

/* The kernel's records, which go through the trace in time order. */
#include "reader.h"

#include <linux/perf_event.h>

/* A recording without rounds is ordered within this much. */
#define MOST_QUEUED_BYTES ((size_t)128 << 20)
/* perf gives its sums of time off the CPU a time from here on, so that they come last. */
#define MADE_UP_TIME (UINT64_MAX << 32)

enum { MISC_FILTERED = 1 << 15 };

sp_error *perf_start_trace(struct perf_reader *reader)
{
    if (reader->trace)
        return NULL;
    const struct conversion *conversion = reader->conversion;
    TRY(trace_new(&(struct origin){.host = system_host(),
                                   .paths = &conversion->options->paths,
                                   .arch = reader->arch,
                                   .recorded_at = conversion->modified},
                  &reader->trace));
    /* Kernel addresses that no mapping claims are still the kernel's. */
    return trace_apply(reader->trace, &(struct event){.kind = EVENT_MAP,
                                                      .pid = KERNEL_PID,
                                                      .text = event_text(KERNEL_UNMAPPED),
                                                      .map.size = UINT64_MAX});
}

static sp_error *apply_earliest(struct perf_reader *reader)
{
    SCOPED_MEMORY struct event *event = event_queue_pop(&reader->queue, UINT64_MAX);
    if (event->kind == EVENT_NONE) {
        chains_forget_deferred(&reader->chains, event->sample.counter);
        return NULL;
    }
    if (event->kind == EVENT_SAMPLE)
        reader->applied_until = event->time + 1;
    TRY(chains_join_deferred(&reader->chains, event));
    return trace_apply(reader->trace, event);
}

sp_error *perf_apply_events(struct perf_reader *reader, uint64_t until)
{
    while (reader->queue.heap.count) {
        const struct event *earliest = reader->queue.heap.items[0].event;
        if (earliest->time > until ||
            (until != UINT64_MAX && chains_await_deferred(&reader->chains, earliest)))
            break;
        TRY(apply_earliest(reader));
    }
    return NULL;
}

/* An empty event stays in the queue, to drop the frames when their samples have gone before. */
static sp_error *take_deferred_chain(struct perf_reader *reader, const struct event *record,
                                     uint64_t cookie)
{
    struct event marker = {.kind = EVENT_NONE, .time = record->time};
    TRY(chains_keep_deferred(&reader->chains, record, cookie, &marker.sample.counter));
    return event_queue_push(&reader->queue, &marker);
}

static sp_error *take_late_record(struct perf_reader *reader, struct event *event)
{
    if (reader->knows_late_records || (event->kind != EVENT_MAP && event->kind != EVENT_NAME))
        return NULL;
    TRY(late_keep(&reader->late, event));
    reader->counts.too_late += event->time < reader->applied_until;
    event->time = MAX(event->time, reader->applied_until);
    return event_queue_push(&reader->queue, event);
}

static sp_error *take_process_event(struct perf_reader *reader, const struct perf_layout *layout,
                                    struct event *event, bool has_time)
{
    /* The sums of time off the CPU come after every exit, and still need the mappings. */
    if (event->kind == EVENT_EXIT && reader->has_off_cpu)
        return NULL;
    if (has_time)
        TRY(late_note_change(&reader->late, event));
    bool is_late = !has_time && reader->counts.samples && layout->sample_id_all &&
                   layout->sample_type & PERF_SAMPLE_TIME;
    return is_late ? take_late_record(reader, event) : event_queue_push(&reader->queue, event);
}

static void count_record(struct perf_counts *counts, struct perf_record record,
                         const struct event *event)
{
    if (record.type == PERF_RECORD_LOST_SAMPLES && record.misc & MISC_FILTERED)
        counts->filtered += event->lost.count;
    else if (event->kind == EVENT_LOST)
        *(event->lost.repeats_others ? &counts->lost_in_tally : &counts->lost) += event->lost.count;
    counts->throttled += event->kind == EVENT_THROTTLE;
    counts->unfinished_maps +=
        record.type == PERF_RECORD_MMAP2 && record.misc & PERF_RECORD_MISC_PROC_MAP_PARSE_TIMEOUT;
}

static void widen(struct time_span *span, uint64_t time)
{
    span->first = span->first ? MIN(span->first, time) : time;
    span->last = MAX(span->last, time);
}

/* What perf makes up itself has no time, and belongs where it stands. False for that. */
static bool settle_time(struct perf_reader *reader, struct event *event)
{
    if (!event->time || event->time >= MADE_UP_TIME) {
        event->time = reader->latest_time;
        return false;
    }
    reader->record_time = event->time;
    reader->latest_time = MAX(reader->latest_time, event->time);
    widen(&reader->of_records, event->time);
    if (event->kind == EVENT_SAMPLE)
        widen(&reader->of_samples, event->time);
    return true;
}

static struct perf_event *source_of(struct perf_reader *reader, struct perf_record record)
{
    struct perf_event *first = reader->events.items;
    if (reader->events.count == 1)
        return first;
    struct perf_event *named = perf_event_with_id(reader, perf_record_id(&first->layout, record));
    reader->counts.strays += !named && record.type == PERF_RECORD_SAMPLE;
    return named ? named : first;
}

sp_error *perf_read_kernel_record(struct perf_reader *reader, struct perf_record record)
{
    if (!reader->events.count)
        return error_format("a record comes before any event is described");
    TRY(perf_start_trace(reader));
    if (record.type > RECORD_DEFERRED_CHAIN) {
        perf_count_unknown(&reader->counts, record.type);
        return NULL;
    }
    struct perf_event *source = source_of(reader, record);
    source->layout.arch = reader->arch;
    struct event event;
    struct perf_extras extras;
    if (!perf_record_decode(&source->layout, record, &event, &extras)) {
        reader->counts.damaged++;
        return NULL;
    }
    count_record(&reader->counts, record, &event);
    bool has_time = settle_time(reader, &event);
    if (event.kind == EVENT_SAMPLE)
        event.sample.has_no_time = !has_time;
    if (event.kind == EVENT_SAMPLE)
        TRY(perf_take_sample(reader, source, &event, &extras));
    else if (record.type == RECORD_DEFERRED_CHAIN)
        TRY(take_deferred_chain(reader, &event, extras.cookie));
    else if (event.kind == EVENT_MAP || event.kind == EVENT_NAME || event.kind == EVENT_FORK ||
             event.kind == EVENT_EXIT)
        TRY(take_process_event(reader, &source->layout, &event, has_time));
    while (reader->queue.bytes > MOST_QUEUED_BYTES)
        TRY(apply_earliest(reader));
    return NULL;
}

/* The kernel's records, which are sorted by time and applied to the trace. */
#include "reader.h"

#include <linux/perf_event.h>

/* Bounds the reordering window of a recording without rounds. */
#define MAX_QUEUED_BYTES ((size_t)128 << 20)
/* perf stamps its off-CPU totals with times from here on, so that they sort last. */
#define SYNTHETIC_TIME (UINT64_MAX << 32)

enum { MISC_FILTERED = 1 << 15 };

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
            (until != UINT64_MAX && chains_is_incomplete(&reader->chains, earliest)))
            break;
        TRY(apply_earliest(reader));
    }
    return NULL;
}

/* Queues a marker event, which frees the frames once their samples have been applied. */
static sp_error *queue_deferred_chain(struct perf_reader *reader, const struct event *record,
                                      uint64_t cookie)
{
    struct event marker = {.kind = EVENT_NONE, .time = record->time};
    TRY(chains_keep_deferred(&reader->chains, record, cookie, &marker.sample.counter));
    return event_queue_push(&reader->queue, &marker);
}

static sp_error *queue_late_record(struct perf_reader *reader, struct event *event)
{
    if (reader->is_second_pass || (event->kind != EVENT_MAP && event->kind != EVENT_NAME))
        return NULL;
    TRY(late_backdate(&reader->late, event));
    reader->counts.too_late += event->time < reader->applied_until;
    event->time = MAX(event->time, reader->applied_until);
    return event_queue_push(&reader->queue, event);
}

static sp_error *queue_process_event(struct perf_reader *reader, const struct perf_layout *layout,
                                     struct event *event, bool has_time)
{
    /* Off-CPU totals come after every exit, and still need the mappings. */
    if (event->kind == EVENT_EXIT && reader->has_off_cpu)
        return NULL;
    if (has_time)
        TRY(late_note_change(&reader->late, event));
    bool is_late = !has_time && reader->counts.samples && layout->sample_id_all &&
                   layout->sample_type & PERF_SAMPLE_TIME;
    return is_late ? queue_late_record(reader, event) : event_queue_push(&reader->queue, event);
}

static void count_record(struct perf_counts *counts, struct perf_record record,
                         const struct event *event)
{
    if (record.type == PERF_RECORD_LOST_SAMPLES && record.misc & MISC_FILTERED)
        counts->filtered += event->lost.count;
    else if (event->kind == EVENT_LOST)
        *(event->lost.is_final_total ? &counts->lost_in_summary : &counts->lost) +=
            event->lost.count;
    counts->throttled += event->kind == EVENT_THROTTLE;
    counts->unfinished_maps +=
        record.type == PERF_RECORD_MMAP2 && record.misc & PERF_RECORD_MISC_PROC_MAP_PARSE_TIMEOUT;
}

static void widen(struct time_span *span, uint64_t time)
{
    span->first = span->first ? MIN(span->first, time) : time;
    span->last = MAX(span->last, time);
}

/* Records that perf synthesizes have no time: they get the latest one, and this returns false. */
static bool assign_time(struct perf_reader *reader, struct event *event)
{
    if (!event->time || event->time >= SYNTHETIC_TIME) {
        event->time = reader->latest_time;
        return false;
    }
    reader->record_time = event->time;
    reader->latest_time = MAX(reader->latest_time, event->time);
    widen(&reader->record_span, event->time);
    if (event->kind == EVENT_SAMPLE)
        widen(&reader->sample_span, event->time);
    return true;
}

static struct perf_event *source_of(struct perf_reader *reader, struct perf_record record)
{
    struct perf_event *first = reader->events.items;
    if (reader->events.count == 1)
        return first;
    struct perf_event *named = perf_event_with_id(reader, perf_record_id(&first->layout, record));
    reader->counts.unknown_event += !named && record.type == PERF_RECORD_SAMPLE;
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
    bool has_time = assign_time(reader, &event);
    if (event.kind == EVENT_SAMPLE)
        event.sample.has_no_time = !has_time;
    if (event.kind == EVENT_SAMPLE)
        TRY(perf_read_sample(reader, source, &event, &extras));
    else if (record.type == RECORD_DEFERRED_CHAIN)
        TRY(queue_deferred_chain(reader, &event, extras.cookie));
    else if (event.kind == EVENT_MAP || event.kind == EVENT_NAME || event.kind == EVENT_FORK ||
             event.kind == EVENT_EXIT)
        TRY(queue_process_event(reader, &source->layout, &event, has_time));
    while (reader->queue.bytes > MAX_QUEUED_BYTES)
        TRY(apply_earliest(reader));
    return NULL;
}

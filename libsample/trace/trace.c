#include "trace.h"

#include "call_labels.h"
#include "renewal.h"
#include "resident_sizes.h"
#include "write.h"

#include "heap/heap.h"
#include "libsample/profile/conventions.h"
#include "libsample/profile/facts.h"
#include "libsample/trace/accounting/holds.h"
#include "libsample/trace/accounting/locks.h"
#include "libsample/trace/critical_path/elapsed.h"

struct trace {
    struct origin origin;
    struct label_sets label_sets;
    struct interner resources; /* see call_labels_add() */
    struct images images;
    struct processes processes;
    struct symbolizer symbolizer;
    struct sites sites;
    struct collection collection;
    struct ledger ledger;
    struct holds holds;
    struct elapsed elapsed;
    struct heap heap;
    struct resident_sizes resident_sizes;
    struct call_timer calls;
    struct trace_writer writer;
    struct trace_totals totals;
    int mapping_gaps; /* while any is open, the known mappings may be stale */
    struct stack_table stacks;
};

sp_error *trace_new(const struct origin *origin, struct trace **result)
{
    SCOPED(trace_release) struct trace *trace = NULL;
    TRY(allocate(trace, 1));
    trace->origin = *origin;
    trace->images.origin = &trace->origin;
    trace->processes.images = &trace->images;
    trace->processes.label_sets = &trace->label_sets;
    trace->writer = (struct trace_writer){.ledger = &trace->ledger,
                                          .label_sets = &trace->label_sets,
                                          .heap = &trace->heap,
                                          .calls = &trace->calls};
    trace->calls = (struct call_timer){&trace->ledger, .processes = &trace->processes};
    trace->heap = (struct heap){&trace->ledger.aggregates, .label_sets = &trace->label_sets};
    trace->elapsed = (struct elapsed){&trace->ledger, .label_sets = &trace->label_sets};
    trace->holds = (struct holds){&trace->ledger, .processes = &trace->processes};
    symbolizer_init(&trace->symbolizer, &trace->images);
    ledger_init(&trace->ledger, &trace->stacks);
    TRY(sites_init(&trace->sites, &trace->images, &trace->symbolizer));
    TRY(stack_table_init(&trace->stacks, &trace->sites));
    TRY(trace_writer_add_metric(&trace->writer, (sp_metric){"samples", "count"}, &(uint32_t){0}));
    *result = TAKE(trace);
    return NULL;
}

void trace_release(struct trace **variable)
{
    struct trace *trace = TAKE(*variable);
    if (!trace)
        return;
    symbolizer_free(&trace->symbolizer);
    trace_writer_free(&trace->writer);
    history_free(&trace->elapsed.history);
    holds_free(&trace->holds);
    heap_free(&trace->heap);
    resident_sizes_free(&trace->resident_sizes);
    call_timer_free(&trace->calls);
    ledger_free(&trace->ledger);
    stack_table_free(&trace->stacks);
    collection_free(&trace->collection);
    sites_free(&trace->sites);
    processes_free(&trace->processes);
    images_free(&trace->images);
    label_sets_free(&trace->label_sets);
    interner_free(&trace->resources);
    free(trace);
}

sp_error *trace_add_metric(struct trace *trace, sp_metric metric, enum metric_role role,
                           uint32_t *id)
{
    TRY(trace_writer_add_metric(&trace->writer, metric, id));
    TRY(vec_extend_to(&trace->ledger.aggregates.is_time, *id + 1));
    trace->ledger.aggregates.is_time.items[*id] = equal(metric.unit, "nanoseconds");
    if (role == ROLE_SAMPLED)
        trace->ledger.context.sampled_metric = *id;
    if (role == ROLE_WALL)
        trace->ledger.context.wall_metric = *id;
    return NULL;
}

sp_error *trace_enable_critical_path(struct trace *trace, bool has_end)
{
    trace->elapsed.has_end = has_end;
    return trace_add_metric(trace, (sp_metric){METRIC_ELAPSED, "nanoseconds"}, ROLE_PLAIN,
                            &trace->elapsed.metric);
}

sp_error *trace_count_waits(struct trace *trace)
{
    return trace_add_metric(trace, (sp_metric){METRIC_WAITS, "count"}, ROLE_PLAIN,
                            &trace->writer.waits_metric);
}

sp_error *trace_enable_calls(struct trace *trace, int64_t period_ns)
{
    trace->calls.period_ns = period_ns;
    __typeof__(&trace->calls.metrics) ids = &trace->calls.metrics;
    const struct {
        sp_metric metric;
        uint32_t *id;
    } metrics[] = {{{METRIC_CALLS, "count"}, &ids->calls},
                   {{METRIC_CALL_RUNNING, "nanoseconds"}, &ids->running},
                   {{METRIC_CALL_RUNNABLE, "nanoseconds"}, &ids->runnable},
                   {{METRIC_CALL_WAITING, "nanoseconds"}, &ids->waiting}};
    for (size_t i = 0; i < COUNT_OF(metrics); i++)
        TRY(trace_add_metric(trace, metrics[i].metric, ROLE_PLAIN, metrics[i].id));
    return NULL;
}

sp_error *trace_enable_heap(struct trace *trace, const char *own_library)
{
    __typeof__(&trace->heap.metrics) ids = &trace->heap.metrics;
    const struct {
        sp_metric metric;
        uint32_t *id;
    } metrics[] = {{{METRIC_ALLOC_SPACE, "bytes"}, &ids->alloc_space},
                   {{METRIC_ALLOC_OBJECTS, "count"}, &ids->alloc_objects},
                   {{METRIC_INUSE_SPACE, "bytes"}, &ids->inuse_space},
                   {{METRIC_INUSE_OBJECTS, "count"}, &ids->inuse_objects},
                   {{METRIC_PEAK_SPACE, "bytes"}, &ids->peak_space},
                   {{METRIC_RELEASED_SPACE, "bytes"}, &ids->released_space}};
    trace->stacks.heap_library.name = own_library;
    trace->heap.peak.random = (struct random){trace->origin.host.seed};
    for (size_t i = 0; i < COUNT_OF(metrics); i++)
        TRY(trace_add_metric(trace, metrics[i].metric, ROLE_PLAIN, metrics[i].id));
    return NULL;
}

sp_error *trace_close_critical_path(struct trace *trace, int64_t end, uint32_t awaited_pid)
{
    return elapsed_close(&trace->elapsed, end, awaited_pid);
}

void trace_offer_binary(struct trace *trace, struct elf_file *binary)
{
    trace->images.offered = binary;
}

sp_error *trace_set_build_id(struct trace *trace, const char *path, const char *build_id)
{
    return images_set_build_id(&trace->images, path, build_id);
}

static sp_error *label_unread(struct trace *trace, enum interpreter_state state, uint32_t *labels)
{
    static const char *const causes[] = {[INTERPRETER_LATE] = UNREAD_LATE,
                                         [INTERPRETER_INCONSISTENT] = UNREAD_INCONSISTENT,
                                         [INTERPRETER_DENIED] = UNREAD_DENIED};
    return causes[state] ? label_sets_add(&trace->label_sets,
                                          (sp_label){LABEL_UNREAD, .text = causes[state]}, labels)
                         : NULL;
}

static sp_error *find_stack(struct trace *trace, const struct event *event,
                            struct aggregate_key *key)
{
    const struct stack_capture *capture = &event->capture;
    struct thread *thread;
    TRY(thread_of(&trace->processes, event, &thread));
    if (capture->source == STACK_CAPTURED && trace->mapping_gaps)
        thread->last_stack = NO_ID;
    else if (capture->source == STACK_CAPTURED)
        TRY(stack_of_sample(&trace->stacks, &trace->processes, event, &thread->last_stack));
    if (capture->source == STACK_CAPTURED)
        thread->interpreter = (uint8_t)trace->stacks.interpreter;
    bool has_stack = capture->source != STACK_MISSING && thread->last_stack != NO_ID;
    key->stack = has_stack ? thread->last_stack : STACK_OF_UNSAMPLED;
    key->cause = capture->source == STACK_MISSING    ? capture->cause
                 : !has_stack && trace->mapping_gaps ? UNSAMPLED_LOST
                                                     : UNSAMPLED_UNEXPLAINED;
    return has_stack ? label_unread(trace, thread->interpreter, &key->own_labels) : NULL;
}

static sp_error *apply_allocation(struct trace *trace, const struct event *event)
{
    struct aggregate_key key = {.stack = STACK_OF_UNSAMPLED,
                                .cause =
                                    trace->mapping_gaps ? UNSAMPLED_LOST : UNSAMPLED_UNEXPLAINED};
    if (!trace->mapping_gaps)
        TRY(stack_of_sample(&trace->stacks, &trace->processes, event, &key.stack));
    TRY(thread_labels(&trace->processes, event, &key.thread_labels));
    if (!trace->mapping_gaps)
        TRY(label_unread(trace, trace->stacks.interpreter, &key.thread_labels));
    return heap_apply(&trace->heap, event, key);
}

static sp_error *apply_memory(struct trace *trace, const struct event *event)
{
    const struct thread *thread = keyed_find(&trace->processes.threads, event->pid);
    const struct heap_process *heap = keyed_find(&trace->heap.processes, event->pid);
    return resident_sizes_add(
        &trace->resident_sizes, event->pid, thread && thread->name ? thread->name : "",
        (struct memory_reading){(int64_t)event->time / NS_PER_US, event->memory.anonymous,
                                event->memory.file, heap ? heap->in_use : NO_HEAP});
}

static void count_sample(struct trace *trace, const struct event *event)
{
    const struct sample_event *sample = &event->sample;
    if (sample->metric != trace->ledger.context.sampled_metric)
        return;
    trace->totals.running_samples += sample->count;
    trace->totals.in_user_space +=
        event->capture.in_kernel || sample->in_system_call ? 0 : sample->weight;
}

sp_error *trace_apply(struct trace *trace, const struct event *event)
{
    struct aggregate_key key = {0};
    TRY(call_timer_apply(&trace->calls, event));
    TRY(processes_apply(&trace->processes, event));
    switch (event->kind) {
    case EVENT_BREAKPOINT:
        return NULL;
    case EVENT_MEMORY:
        return apply_memory(trace, event);
    case EVENT_ALLOCATION:
        return apply_allocation(trace, event);
    case EVENT_FREE:
    case EVENT_HEAP_START:
        return heap_apply(&trace->heap, event, key);
    case EVENT_SAMPLE:
    case EVENT_OFFCPU_SAMPLE:
        key = (struct aggregate_key){.metric = event->sample.metric, .state = event->sample.state};
        count_sample(trace, event);
        TRY(find_stack(trace, event, &key));
        TRY(call_timer_tag(&trace->calls, event, key.stack, &key.call_tag));
        TRY(call_labels_add(&trace->resources, &trace->label_sets, event->text, &key.own_labels));
        TRY(lock_labels_add(&trace->processes, event, &key.own_labels));
        /* fall through */
    case EVENT_TIMES:
    case EVENT_EXIT:
        TRY(thread_labels(&trace->processes, event, &key.thread_labels));
        break;
    case EVENT_UNSAMPLED:
        if (event->tid)
            TRY(thread_labels(&trace->processes, event, &key.thread_labels));
        break;
    case EVENT_LOST:
        TRY(add_checked(&trace->totals.lost, (int64_t)event->lost.count));
        break;
    case EVENT_CLOCK:
        /* A file may be overwritten at any time, so do not leave addresses unsymbolized. */
        symbolizer_wake(&trace->symbolizer);
        break;
    case EVENT_GAP:
        if (event->gap.kind == GAP_IN_MAPPINGS)
            trace->mapping_gaps += event->gap.begins ? 1 : -1;
        break;
    default:
        break;
    }
    TRY(heap_apply(&trace->heap, event, key));
    bool is_deferred;
    TRY(holds_apply(&trace->holds, event, key, &is_deferred));
    TRY(is_deferred ? ledger_observe_sample(&trace->ledger, event, key)
                    : ledger_apply(&trace->ledger, event, key));
    return elapsed_apply(&trace->elapsed, event, key);
}

struct trace_totals trace_totals(const struct trace *trace)
{
    struct trace_totals totals = trace->totals;
    totals.samples = MAX(trace->ledger.aggregates.samples, totals.running_samples);
    totals.heap_samples = trace->heap.samples;
    totals.cut_at_red_zone = trace->stacks.cut_at_red_zone;
    totals.follows_perf_map = trace->sites.follows_perf_map;
    totals.throttled = trace->ledger.throttled;
    totals.total = trace->ledger.context.on_cpu.charged;
    totals.hidden_in_kernel = trace->ledger.kernel_ns;
    return totals;
}

void trace_set_start(struct trace *trace, int64_t time)
{
    trace->writer.start_us = time / NS_PER_US;
    trace->elapsed.start = time;
}

sp_error *trace_write_changes(struct trace *trace, sp_profile *profile, const char *run)
{
    TRY(holds_flush(&trace->holds));
    TRY(ledger_flush(&trace->ledger));
    TRY(shown_stacks_update(&trace->writer.stacks, &trace->stacks));
    TRY(symbolizer_catch_up(&trace->symbolizer));
    if (trace->elapsed.judged_ns) {
        TRY(fact_set_number(profile, run, FACT_PATH_JUDGED, (uint64_t)trace->elapsed.judged_ns));
        TRY(fact_set_number(profile, run, FACT_PATH_AGREED, (uint64_t)trace->elapsed.agreed_ns));
    }
    if (trace->heap.growth.bytes)
        TRY(fact_set_number(profile, run, FACT_HEAP_THINNED, (uint64_t)trace->heap.growth.bytes));
    TRY(resident_sizes_write(&trace->resident_sizes, trace->writer.start_us, profile, run));
    return trace_writer_write(&trace->writer, profile, run);
}

sp_error *trace_write(struct trace *trace, sp_profile *profile, const char *run)
{
    TRY(trace_writer_rewind(&trace->writer));
    resident_sizes_rewind(&trace->resident_sizes);
    return trace_write_changes(trace, profile, run);
}

sp_error *trace_reset(struct trace *trace)
{
    trace->totals = (struct trace_totals){0};
    trace->writer.stacks.list.count = 0;
    arena_reset(&trace->writer.stacks.arena);
    trace->elapsed.judged_ns = trace->elapsed.agreed_ns = 0;
    TRY(history_trim(&trace->elapsed.history, trace->ledger.now));
    heap_reset(&trace->heap);
    resident_sizes_free(&trace->resident_sizes);
    interner_free(&trace->resources);
    TRY(symbolizer_catch_up(&trace->symbolizer));
    TRY(collection_start(&trace->collection, &trace->stacks, trace->ledger.now));
    if (trace->collection.is_running) {
        shown_stacks_free(&trace->writer.stacks);
        trace->writer.stacks = (struct shown_stacks){0};
    }
    TRY(renew(&trace->ledger, &trace->processes, &trace->elapsed.history, &trace->heap,
              &trace->collection));
    return call_timer_reset(&trace->calls);
}

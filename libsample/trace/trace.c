#include "state.h"

sp_error *trace_new(const struct trace_options *options, struct trace **result)
{
    SCOPED(trace_release) struct trace *trace = NULL;
    TRY(allocate(trace, 1));
    trace->options = *options;
    symbolizer_init(&trace->symbolizer);
    uint32_t no_name;
    TRY(intern_string(&trace->thread_names, "", &no_name));
    TRY(vec_extend_to(&trace->sites, BRACKETED_SITES));
    *result = TAKE(trace);
    return NULL;
}

void trace_release(struct trace **variable)
{
    struct trace *trace = TAKE(*variable);
    if (!trace)
        return;
    symbolizer_stop(&trace->symbolizer);
    vec_each (image, &trace->images)
        image_free(*image);
    vec_each (process, &trace->processes)
        vec_free(&(*process)->regions);
    module_release(&trace->kernel.module);
    elf_file_release(&trace->offered);
    struct interner *interners[] = {&trace->image_keys,   &trace->build_id_paths,
                                    &trace->thread_names, &trace->stacks,
                                    &trace->tally_keys,   &trace->noted_sources};
    for (size_t i = 0; i < COUNT_OF(interners); i++)
        interner_free(interners[i]);
    int_map_free(&trace->process_of_pid);
    int_map_free(&trace->thread_of_tid);
    void *arrays[] = {
        trace->images.items,    trace->image_of_key.items, trace->build_ids.items,
        trace->processes.items, trace->threads.items,      trace->sites.items,
        trace->stack.items,     trace->tallies.items,      trace->changed_tallies.items};
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        free(arrays[i]);
    arena_free(&trace->arena);
    free(trace);
}

void trace_offer_binary(struct trace *trace, struct elf_file *binary)
{
    trace->offered = binary;
}

static sp_error *find_stack(struct trace *trace, const struct event *event, uint32_t thread,
                            uint32_t *stack)
{
    const struct sample_event *sample = &event->sample;
    uint32_t *last = trace->threads.items[thread].last_stack;
    if (sample->source == STACK_OWN) {
        TRY(unwind_sample(trace, event));
        TRY(intern(&trace->stacks, trace->stack.items, trace->stack.count * sizeof *stack, stack));
        last[sample->state != STATE_RUNNING] = *stack;
        return NULL;
    }
    *stack = sample->source == STACK_UNSEEN ? SP_NONE : last[sample->source == STACK_LAST_WAITING];
    return *stack == SP_NONE
               ? intern(&trace->stacks, &(uint32_t){SITE_UNSAMPLED}, sizeof *stack, stack)
               : NULL;
}

static sp_error *apply_sample(struct trace *trace, const struct event *event)
{
    const struct sample_event *sample = &event->sample;
    struct tally_key key = {
        .metric = sample->metric, .state = sample->state, .account = sample->account};
    TRY(thread_of(trace, event->pid, event->tid, &key.thread));
    TRY(find_stack(trace, event, key.thread, &key.stack));
    struct thread *thread = &trace->threads.items[key.thread];
    key.name = thread->name;
    uint32_t id;
    TRY(intern(&trace->tally_keys, &key, sizeof key, &id));
    TRY(vec_extend_to(&trace->tallies, id + 1));
    struct tally *tally = &trace->tallies.items[id];
    if (!tally->is_changed)
        TRY(vec_push(&trace->changed_tallies, id));
    tally->is_changed = true;
    TRY(add_checked(&tally->all.count, sample->count));
    TRY(add_checked(&tally->all.weight, sample->weight));
    if (sample->account != ACCOUNT_NONE)
        thread->sampled[sample->account] += sample->weight;

    struct trace_totals *totals = &trace->totals;
    const struct interned *stack = &trace->stacks.keys.items[key.stack];
    TRY(add_checked(&totals->samples, sample->count));
    if (((const uint32_t *)stack->data)[stack->size / sizeof(uint32_t) - 1] == SITE_TRUNCATED)
        totals->truncated += sample->count;
    if (sample->state == STATE_RUNNING)
        totals->running_samples += sample->count;
    return NULL;
}

static sp_error *apply_total(struct trace *trace, const struct event *event)
{
    uint32_t id;
    TRY(thread_of(trace, event->pid, event->tid, &id));
    struct thread *thread = &trace->threads.items[id];
    enum account account = event->total.account;
    /* Waits that no sample met still took their time. */
    if (account == ACCOUNT_BLOCKED && !thread->sampled[account] && event->total.value > 0) {
        struct event unseen = {.pid = event->pid, .tid = event->tid};
        unseen.sample = (struct sample_event){.weight = event->total.value,
                                              .metric = trace->options.wall_metric,
                                              .state = STATE_SLEEPING,
                                              .source = STACK_UNSEEN,
                                              .account = ACCOUNT_NONE};
        return apply_sample(trace, &unseen);
    }
    thread->exact[account] += event->total.value;
    return NULL;
}

sp_error *trace_apply(struct trace *trace, const struct event *event)
{
    switch (event->kind) {
    case EVENT_SAMPLE:
        return apply_sample(trace, event);
    case EVENT_MAP:
        return apply_map(trace, event);
    case EVENT_NAME:
        return apply_name(trace, event);
    case EVENT_FORK:
        return apply_fork(trace, event);
    case EVENT_TOTAL:
        return apply_total(trace, event);
    default:
        return NULL;
    }
}

struct trace_totals trace_totals(const struct trace *trace)
{
    struct trace_totals totals = trace->totals;
    totals.threads = trace->threads.count;
    return totals;
}

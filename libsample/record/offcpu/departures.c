#include "departures.h"

/* Without memory for it, the stack is cut and counted. */
static bool keep_departure(void *context, struct event *event)
{
    struct departures *departures = context;
    if (event->kind != EVENT_SAMPLE)
        return true;
    struct departure *known = keyed_find(&departures->by_thread, event->tid),
                     latest = {event->time, wait_position_of(&event->capture.registers)};
    if (!known)
        succeeded(keyed_add(&departures->by_thread, event->tid, latest));
    else if (known->time < latest.time)
        *known = latest;
    return false;
}

void departures_ask(struct departures *departures, struct stream *switches)
{
    const struct arch *arch = arch_host();
    struct perf_event_attr *attributes = &switches->attributes;
    if (arch->call_pushes_return_address || !switches->recorder->sampling.sees_kernel)
        return;
    departures->switches = switches;
    switches->context = departures;
    switches->accept = keep_departure;
    attributes->config = PERF_COUNT_SW_CONTEXT_SWITCHES;
    attributes->sample_period = 1;
    attributes->exclude_kernel = false;
    attributes->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attributes->sample_stack_user = sizeof(uint64_t); /* registers are decoded with a stack only */
    const uint8_t wanted[] = {arch->perf_pc, arch->perf_of_dwarf[arch->sp],
                              arch->perf_of_dwarf[arch->fp],
                              arch->perf_of_dwarf[arch->return_column]};
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        attributes->sample_regs_user |= UINT64_C(1) << wanted[i];
}

sp_error *departures_complete(struct departures *departures, struct event *look)
{
    if (!departures->switches)
        return NULL;
    /* The thread may have run since the round began. */
    TRY(stream_collect(departures->switches, 0));
    const struct departure *latest = keyed_find(&departures->by_thread, look->tid);
    if (latest && latest->time <= look->wait.read_at)
        wait_position_complete(&latest->position, &look->capture.registers);
    return NULL;
}

void departures_forget(struct departures *departures, uint32_t tid)
{
    struct departure *known = keyed_find(&departures->by_thread, tid);
    if (known)
        keyed_remove(&departures->by_thread, known);
}

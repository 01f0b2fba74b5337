#include "switch_registers.h"

/* If memory runs out, the stack is truncated and counted as such. */
static bool save_registers(void *context, struct event *event)
{
    struct switch_registers *saved = context;
    if (event->kind != EVENT_SAMPLE)
        return true;
    struct switch_out *known, latest = {event->time, wait_position_of(&event->capture.registers)};
    if (succeeded(keyed_find_or_add(&saved->by_thread, event->tid, known, latest)) &&
        known->time < latest.time)
        *known = latest;
    return false;
}

void switch_registers_request(struct switch_registers *saved, struct stream *switches)
{
    const struct arch *arch = arch_host();
    struct perf_event_attr *attributes = &switches->attributes;
    if (arch->call_pushes_return_address || !switches->recorder->sampling.sees_kernel)
        return;
    saved->switches = switches;
    switches->context = saved;
    switches->accept = save_registers;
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

void switch_registers_fill(const struct switch_registers *saved, struct event *sample)
{
    const struct switch_out *latest = keyed_find(&saved->by_thread, sample->tid);
    if (latest && latest->time <= sample->wait.read_at)
        wait_position_complete(&latest->position, &sample->capture.registers);
}

sp_error *switch_registers_complete(struct switch_registers *saved, struct event *sample)
{
    if (!saved->switches)
        return NULL;
    /* The thread may have run since the round began. */
    TRY(stream_collect(saved->switches, 0));
    switch_registers_fill(saved, sample);
    return NULL;
}

void switch_registers_remove(struct switch_registers *saved, uint32_t tid)
{
    struct switch_out *known = keyed_find(&saved->by_thread, tid);
    if (known)
        keyed_remove(&saved->by_thread, known);
}

#include "breakpoints.h"

#include "call_clock.h"
#include "signals.h"

#include "libsample/record/synthesize.h"

/* Reading a very large program's symbols takes a second or two. A recorder that needs longer is
 * probably suspended, and the program must not depend on it. */
#define MAX_PLACING_NS (5 * NS_PER_S)

/* What a hit costs depends on where the tracer runs. So now and then an entry is hit twice, with
 * none of the program's instructions in between. */
enum { HITS_PER_PROBE = 64, FIRST_PROBES = 8 };

static void list_wanted(const struct traced_process *process, const struct tracee *tracee,
                        uint64_t wanted[BREAKPOINT_SLOTS])
{
    const struct thread_breakpoints *own = &tracee->breakpoints;
    const struct placement *placement = &process->placement;
    uint64_t outermost = own->calls.count ? own->calls.items[0].return_address : 0;
    const uint64_t addresses[] = {placement->entries[0], placement->entries[1],
                                  placement->entries[2], own->return_address,
                                  placement->loader,     outermost};
    address_vec listed = {wanted, 0, BREAKPOINT_SLOTS};
    for (size_t i = 0; i < COUNT_OF(addresses) && listed.count < BREAKPOINT_SLOTS; i++)
        if (addresses[i] && !addresses_contain(&listed, addresses[i]))
            wanted[listed.count++] = addresses[i];
}

/* A hit would reset that to the default action, which kills. */
static bool ignores_trap(const struct tracee *tracee)
{
    return tracee->status.ignored_signals & SIGNAL_BIT(SIGTRAP);
}

static void update_registers(struct tracer *tracer, struct tracee *tracee)
{
    const struct traced_process *process = keyed_find(&tracer->processes, tracee->pid);
    struct thread_breakpoints *own = &tracee->breakpoints;
    uint64_t wanted[BREAKPOINT_SLOTS] = {0};
    bool may_have_trap = own->registers.control || own->has_pending_trap;
    if (!process->placement.entries[0])
        own->calls.count = own->return_address = own->probe_sp = 0;
    if (!ignores_trap(tracee))
        list_wanted(process, tracee, wanted);
    tracer->has_refused_breakpoint |=
        !debug_registers_set(tracee->tid, &own->registers, wanted) && errno != ESRCH;
    own->has_pending_trap =
        may_have_trap && !own->registers.control && breakpoint_signal_is_pending(tracee->tid);
}

/* To deliver the signal of a hit, the kernel unblocks SIGTRAP and drops any handler. A thread that
 * blocks SIGILL blocks every signal, so it gets that mask back. */
static sp_error *undo_forced_signal(struct tracer *tracer, struct tracee *tracee)
{
    uint64_t mask = 0, trap = SIGNAL_BIT(SIGTRAP);
    ptrace(PTRACE_GETSIGMASK, tracee->tid, sizeof mask, &mask);
    bool was_blocked = mask & SIGNAL_BIT(SIGILL);
    mask |= trap;
    if (was_blocked)
        ptrace(PTRACE_SETSIGMASK, tracee->tid, sizeof mask, &mask);
    const struct task_status *status = &tracee->status;
    return (status->ignored_signals | (was_blocked ? status->caught_signals : 0)) & trap
               ? tracer_alert(tracer, tracee, "ptrace-sigtrap",
                              "ignored or blocked SIGTRAP, which a breakpoint has reset to its "
                              "default action")
               : NULL;
}

static bool is_entry(const struct placement *placement, uint64_t pc)
{
    return addresses_contain(&(address_vec){(uint64_t *)placement->entries, MAX_ENTRIES, 0}, pc);
}

static sp_error *update_mappings(struct tracer *tracer, struct tracee *tracee,
                                 const struct breakpoint_event *hit)
{
    struct traced_process *process = keyed_find(&tracer->processes, tracee->pid);
    bool are_known = mappings_cover(process, hit->pc) && mappings_cover(process, hit->top);
    return are_known || monotonic_ns() < process->forced_after
               ? NULL
               : mappings_reread(&tracer->task_table, process, tracee->tid, tracee->status.name);
}

static void start_probe_if_due(struct tracer *tracer, struct tracee *tracee, struct stopped *thread)
{
    if (tracer->entry_hits++ % HITS_PER_PROBE == 0 || tracer->entry_hits <= FIRST_PROBES)
        tracee->breakpoints.probe_sp = stopped_repeat_breakpoint(thread) ? thread->sp : 0;
}

/* A return address stays watched after its call, as the next call probably has the same one. */
static sp_error *post_hit(struct tracer *tracer, struct tracee *tracee, struct stopped *thread)
{
    const struct traced_process *process = keyed_find(&tracer->processes, tracee->pid);
    struct thread_breakpoints *own = &tracee->breakpoints;
    struct event event = event_about(EVENT_BREAKPOINT, tracee->pid, tracee->tid, 0);
    struct breakpoint_event *hit = &event.breakpoint;
    *hit = (struct breakpoint_event){thread->return_pc,
                                     thread->sp,
                                     (uint64_t)ptrace(PTRACE_PEEKDATA, tracee->tid, thread->sp, 0),
                                     is_entry(&process->placement, thread->return_pc),
                                     .may_be_loop = process->placement.loops_to_entry,
                                     .has_clock = true,
                                     .clock = tracee->call_clock.times,
                                     .cost_ns = tracer->hit_ns};
    enum call_fate fate = FATE_IS_GONE;
    while (own->calls.count && (fate = call_fate(*vec_last(&own->calls), hit)) >= FATE_RETURNS)
        own->calls.count--;
    if (hit->is_entry && fate != FATE_LOOPS) {
        TRY(update_mappings(tracer, tracee, hit));
        TRY(vec_push(&own->calls, call_frame_at_entry(hit)));
        call_clock_start(tracee);
        start_probe_if_due(tracer, tracee, thread);
    }
    if (own->calls.count || fate != FATE_RETURNS)
        own->return_address = own->calls.count ? vec_last(&own->calls)->return_address : 0;
    return recorder_post(tracer->recorder, &event);
}

sp_error *breakpoints_handle_stop(struct tracer *tracer, struct tracee *tracee, struct stop *stop)
{
    struct traced_process *process = keyed_find(&tracer->processes, tracee->pid);
    struct thread_breakpoints *own = &tracee->breakpoints;
    uint64_t pc = stop->thread.return_pc;
    if (!tracer->places_breakpoints)
        return NULL;
    if (stop->event == PTRACE_EVENT_EXEC)
        own->registers = (struct debug_registers){0};
    bool is_hit = stop->signal == SIGTRAP && is_breakpoint_signal(tracee->tid);
    stop->is_at_breakpoint = is_hit || debug_registers_watch(&own->registers, pc);
    stop->must_hold = !process->has_placement;
    bool is_probe = is_hit && own->probe_sp == stop->thread.sp && is_entry(&process->placement, pc);
    own->probe_sp = is_probe ? 0 : own->probe_sp;
    call_clock_advance(tracer, tracee,
                       is_probe ? STOP_IS_PROBE
                       : is_hit ? STOP_IS_HIT
                                : STOP_IS_OTHER);
    if (is_hit) {
        stop->signal = 0;
        tracee->cause = UNSAMPLED_BREAKPOINTS; /* which make ticks late, too */
        stop->is_at_loader = pc == process->placement.loader;
        TRY(undo_forced_signal(tracer, tracee));
    }
    if (is_hit && !is_probe && !stop->is_at_loader && process->placement.entries[0])
        TRY(post_hit(tracer, tracee, &stop->thread));
    update_registers(tracer, tracee);
    return NULL;
}

sp_error *breakpoints_hold(struct tracer *tracer, struct tracee *tracee, const struct stop *stop)
{
    struct traced_process *process = keyed_find(&tracer->processes, tracee->pid);
    if (!tracer->places_breakpoints || tracer->awaits_exec || tracer->is_detaching ||
        (process->has_placement && !stop->is_at_loader) || stop->is_group_stop ||
        tracee->state == TRACEE_EXITING)
        return NULL;
    struct event held = event_about(EVENT_HELD, tracee->pid, tracee->tid, 0);
    held.held.is_at_loader = stop->is_at_loader;
    held.held.is_last = process->is_let_go;
    if (!tracer->only_follows && stop->is_at_loader)
        TRY(mappings_reread(&tracer->task_table, process, tracee->tid, tracee->status.name));
    process->has_placement = tracer->is_recorder_late;
    if (ignores_trap(tracee))
        TRY(recorder_note(tracer->recorder, "calls-missed",
                          "calls may be missing in %s: it ignores SIGTRAP, which the tracer's "
                          "breakpoints would undo",
                          tracee->status.name));
    tracee->breakpoints.is_held = !tracer->is_recorder_late;
    tracee->breakpoints.held_signal = stop->signal;
    tracee->breakpoints.held_at = monotonic_ns();
    tracer->placing_until = MIN(tracer->placing_until, monotonic_ns() + MAX_PLACING_NS);
    return recorder_post(tracer->recorder, &held);
}

static void release(struct tracer *tracer, struct tracee *tracee)
{
    update_registers(tracer, tracee);
    tracee->breakpoints.is_held = false;
    tracee->resumed.at = monotonic_ns();
    const struct traced_process *process = keyed_find(&tracer->processes, tracee->pid);
    if (process->is_let_go)
        tracee_interrupt(tracee, INTERRUPT_PLAIN);
    tracee_resume(tracee, tracee->breakpoints.held_signal);
}

/* A traced call ends with a stop, which is soon enough to set a breakpoint, but not to leave. */
static bool must_stop(const struct tracer *tracer, const struct tracee *tracee,
                      const struct placement *placement)
{
    const struct debug_registers *registers = &tracee->breakpoints.registers;
    uint64_t first = placement->entries[0] ?: placement->loader;
    if (tracee->interrupt || tracee->state == TRACEE_EXITING)
        return false;
    if (tracer->is_detaching)
        return registers->control;
    return first && !debug_registers_watch(registers, first) && tracee->state == TRACEE_ACTIVE &&
           tracee->tracing.position != INSIDE_CALL;
}

static void update_thread(struct tracer *tracer, struct tracee *tracee,
                          const struct placement *placement)
{
    if (tracee->breakpoints.is_held)
        release(tracer, tracee);
    else if (must_stop(tracer, tracee, placement))
        tracee_retrace(tracee);
}

void breakpoints_place(struct tracer *tracer, const struct placement *placement)
{
    struct traced_process *process = keyed_find(&tracer->processes, placement->pid);
    tracer->is_recorder_late = false;
    if (!process)
        return;
    process->placement = *placement;
    tracer->hit_ns = tracer->hit_ns ?: placement->hit_ns;
    process->has_placement = true;
    /* The held threads go last, as they may tell the others of the new code. */
    for (int are_held = 0; are_held < 2; are_held++)
        vec_each (tracee, &tracer->tracees)
            if (tracee->pid == placement->pid && tracee->breakpoints.is_held == are_held)
                update_thread(tracer, tracee, placement);
}

sp_error *breakpoints_end_overdue_holds(struct tracer *tracer, int64_t now)
{
    if (now < tracer->placing_until)
        return NULL;
    tracer->placing_until = INT64_MAX;
    vec_each (tracee, &tracer->tracees) {
        int64_t until = tracee->breakpoints.held_at + MAX_PLACING_NS;
        if (tracee->breakpoints.is_held && until > now) {
            tracer->placing_until = MIN(tracer->placing_until, until);
        } else if (tracee->breakpoints.is_held) {
            tracer->is_recorder_late = true;
            release(tracer, tracee);
            TRY(recorder_note(tracer->recorder, "calls-late",
                              "some calls may be missing: %s went on before its breakpoints were "
                              "set, as the recorder did not answer",
                              tracee->status.name));
        }
    }
    return NULL;
}

void breakpoints_withdraw(struct tracer *tracer)
{
    vec_each (process, &tracer->processes)
        process->placement = (struct placement){0};
    vec_each (tracee, &tracer->tracees)
        update_thread(tracer, tracee, &(struct placement){0});
}

#include "crash_handlers.h"

#include "attach.h"

#include "libsample/record/crashes.h"

/* A resumed call keeps the tracer until it returns, and may be waiting for the held thread. */
#define MAX_HOLD_NS (250 * NS_PER_MS)

sp_error *crash_handlers_hold(struct tracer *tracer, struct tracee *tracee, const struct stop *stop)
{
    if (!tracer->is_beside_perf || !is_crash_signal(stop->signal) || !tracee_read_status(tracee) ||
        !(tracee->status.caught_signals & SIGNAL_BIT(stop->signal)))
        return NULL;
    tracee->held_signal = stop->signal;
    tracee->state = TRACEE_SUSPENDED;
    tracee->interrupt = INTERRUPT_NONE;
    tracer->holds_until = MIN(tracer->holds_until, monotonic_ns() + MAX_HOLD_NS);
    return tracer_refuse(tracer, tracee->pid,
                         "the tracer left at a crash signal, whose handler may start a debugger");
}

sp_error *crash_handlers_end_overdue_holds(struct tracer *tracer, int64_t now)
{
    if (now < tracer->holds_until)
        return NULL;
    tracer->holds_until = INT64_MAX;
    for (size_t i = tracer->tracees.count; i-- > 0;) {
        struct tracee *tracee = &tracer->tracees.items[i];
        if (!tracee->held_signal)
            continue;
        const struct traced_process *process = keyed_find(&tracer->processes, tracee->pid);
        if (process->thread_count > 1)
            TRY(tracer_alert(tracer, tracee, "ptrace-nested",
                             "handles a crash signal while other threads are still traced; a "
                             "debugger cannot attach to those"));
        TRY(tracer_detach(tracer, tracee, tracee->held_signal));
    }
    return NULL;
}

void crash_handlers_release(struct tracer *tracer)
{
    vec_each (tracee, &tracer->tracees)
        if (tracee->held_signal && tracee_interrupt(tracee, INTERRUPT_PLAIN))
            ptrace(PTRACE_CONT, tracee->tid, 0, tracee->held_signal);
}

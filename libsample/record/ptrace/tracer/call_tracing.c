#include "call_tracing.h"

#include "samples.h"
#include "shared_signals.h"
#include "signals.h"
#include "stray_signals.h"

#include <sys/syscall.h>

/* No stop takes more CPU time than this, even if all calls so far have. */
#define MOST_STOP_CPU_NS (10 * NS_PER_US)
enum { STOPS_AVERAGED = 16 };

static sp_error *report(struct tracer *tracer, struct tracee *tracee, enum harm harm)
{
    long number = tracee->resumption.cut.call.number;
    switch (harm) {
    case HARM_CUT_SHORT:
        return tracer_alert(tracer, tracee, "ptrace-cut-call",
                            "was interrupted in system call %ld because it is traced; that call "
                            "cannot be resumed, and may have returned early",
                            number);
    case HARM_LATE_TIMEOUT:
        return tracer_alert(tracer, tracee, "ptrace-late-timeout",
                            "was interrupted in system call %ld because it is traced; the time "
                            "that was left is not known, so the call timed out late",
                            number);
    case HARM_LOST_ERROR:
        return tracer_alert(tracer, tracee, "ptrace-lost-error",
                            "was interrupted in system call %ld because it is traced; resuming it "
                            "took the socket's error, which the next call will not report",
                            number);
    default:
        return NULL;
    }
}

/* When the sleep that it comes from was first seen, or 0. */
static int64_t blocked_at(const struct tracee *tracee)
{
    bool is_this_call = tracee->tracing.position == CALLS_UNTRACED ||
                        tracee->blocked_at > tracee->tracing.entered_at;
    return is_this_call && tracee_was_seen_waiting(tracee) ? tracee->blocked_at : 0;
}

static sp_error *resume_call(struct tracer *tracer, struct tracee *tracee, struct stopped *thread)
{
    struct call_record record = {.blocked_at = blocked_at(tracee),
                                 .known_filters = tracer->inherited_filters};
    if (tracee->tracing.position == CALLS_UNTRACED) {
        record.began_at = record.blocked_at ?: monotonic_ns();
        record.is_older = record.began_at == tracee->found_at;
    } else {
        record.began_at = tracee->tracing.entered_at;
    }
    return report(tracer, tracee, resumption_begin(&tracee->resumption, thread, record));
}

/* At an exit: whether the call had a signal pending that it would not have had without us. */
static bool was_interrupted_by_us(const struct tracer *tracer, const struct tracee *tracee,
                                  const struct stopped *thread)
{
    return tracee->is_interrupted || tracee->tracing.is_disturbed ||
           spurious_signal_is_pending(tracee->tid) ||
           shared_signal_was_taken(tracer, tracee, !result_is_often_short(thread));
}

static void note_entry(struct tracer *tracer, struct tracee *tracee, const struct stopped *thread)
{
    struct call_tracing *tracing = &tracee->tracing;
    tracing->position = INSIDE_CALL;
    tracing->entry = *thread;
    tracing->entered_at = monotonic_ns();
    tracing->set_off_at = tracee->resumed_at;
    tracing->is_cancelled = tracing->is_disturbed = false;
    tracee->call_sampler.at_entry_ns = tracee->latest.on_cpu_ns;
    tracee->call_sampler.counted_ns =
        tracee->latest.on_cpu_ns + MIN(tracer->least_call_cpu_ns, MOST_STOP_CPU_NS);
}

static void handle_entry(struct tracer *tracer, struct tracee *tracee, struct stopped *thread)
{
    struct call_tracing *tracing = &tracee->tracing;
    struct resumption *resumption = &tracee->resumption;
    note_entry(tracer, tracee, thread);
    resumption->drops_sigpipe = false;
    if (tracee->is_interrupted) {
        /* A seccomp filter would see a cancelled call as number -1, and may kill for that. */
        tracing->is_cancelled =
            !task_status_field(tracee->tid, "Seccomp", 10) && stopped_cancel_call(thread);
        tracing->is_disturbed = !tracing->is_cancelled;
    }
    if (resumption->phase && !tracing->is_cancelled)
        resumption->phase = RESUMPTION_ENTERED;
}

static bool failed_to_attach(const struct tracer *tracer, const struct stopped *thread)
{
    const uint64_t *arguments = thread->call.arguments;
    return thread->call.number == SYS_ptrace && !thread->is_32_bit && thread->result == -EPERM &&
           (arguments[0] == PTRACE_ATTACH || arguments[0] == PTRACE_SEIZE) &&
           keyed_find(&tracer->tracees, (uint32_t)arguments[1]);
}

static sp_error *handle_exit(struct tracer *tracer, struct tracee *tracee, struct stopped *thread,
                             bool *must_trace)
{
    struct call_tracing *tracing = &tracee->tracing;
    struct resumption *resumption = &tracee->resumption;
    tracing->position = BETWEEN_CALLS;
    if (tracing->is_cancelled || !thread->in_call)
        return NULL;
    tracer->least_call_cpu_ns =
        MIN(tracer->least_call_cpu_ns, tracee->latest.on_cpu_ns - tracee->call_sampler.at_entry_ns);
    TRY(sample_inside_call(tracer, tracee));
    thread->call.arguments[0] = tracing->entry.call.arguments[0];
    if (resumption->phase) {
        *must_trace = true;
        return report(tracer, tracee,
                      resumption_continue(resumption, thread, blocked_at(tracee),
                                          was_interrupted_by_us(tracer, tracee, thread)));
    }
    if (failed_to_attach(tracer, thread))
        return tracer_alert(tracer, tracee, "ptrace-nested",
                            "could not attach to a process, as a process can have only one tracer");
    if (!result_may_be_cut(thread) || !was_interrupted_by_us(tracer, tracee, thread))
        return NULL;
    *must_trace = true;
    return resume_call(tracer, tracee, thread);
}

/* For a stop on the way back to user mode. */
static sp_error *handle_return(struct tracer *tracer, struct tracee *tracee, struct stop *stop,
                               bool *must_trace)
{
    struct resumption *resumption = &tracee->resumption;
    struct stopped *thread = &stop->thread;
    if (stop->signal == SIGPIPE && resumption->drops_sigpipe)
        stop->signal = 0;
    bool is_unjudged = tracee->tracing.position == CALLS_UNTRACED && result_may_be_cut(thread);
    bool is_ignored = stop->signal && signal_is_ignored(tracee->tid, stop->signal);
    if (stop->signal && !is_ignored && stray_signal_send_home(tracer, tracee, stop->signal))
        stop->signal = 0;
    bool is_heeded = stop->is_group_stop || (stop->signal && !is_ignored);
    if (is_ignored || stop->signal == SIGCONT)
        TRY(shared_signals_note_delivery(tracer, tracee, stop->signal));
    if (is_heeded && resumption->phase)
        resumption_abandon(resumption, thread);
    if (!is_unjudged)
        return NULL;
    /* More stops may follow on this way out, and must leave a rightful interruption alone. */
    *must_trace = is_heeded;
    return is_heeded ? NULL : resume_call(tracer, tracee, thread);
}

/* The kernel does not time a stop. Unless the thread has slept, its other times leave it over. */
static int64_t cost_of_stop(struct tracer *tracer, struct tracee *tracee, const struct stop *stop,
                            int64_t now)
{
    struct call_tracing *tracing = &tracee->tracing;
    tracing->own_cpu_ns += MIN(tracer->least_call_cpu_ns, MOST_STOP_CPU_NS);
    if (stop->was_in_wait || tracee->latest.slices != tracee->at_resume.slices + 1)
        return tracer->usual_stop_ns;
    int64_t held =
        MAX(now - tracee->resumed_at - tracee_active_since(tracee, tracee->at_resume), 0);
    tracee->stopped_ns += held;
    tracing->own_delay_ns += held + tracee->latest.runnable_ns - tracee->at_resume.runnable_ns;
    /* Waking the thread again takes about as long as waking us did. */
    tracer->usual_stop_ns += (2 * held - tracer->usual_stop_ns) / STOPS_AVERAGED;
    return tracer->usual_stop_ns;
}

static bool may_trace(struct tracer *tracer, struct tracee *tracee, const struct stop *stop,
                      bool was_traced)
{
    int64_t now = monotonic_ns();
    bool is_at_call = stop->thread.kind == STOP_AT_ENTRY || stop->thread.kind == STOP_AT_EXIT;
    int64_t cost = is_at_call ? cost_of_stop(tracer, tracee, stop, now) : 0;
    /* These stops cannot be avoided, so they are only accounted for. */
    if (stop->thread.kind == STOP_FOR_SIGNAL)
        cost_of_stop(tracer, tracee, stop, now);
    allowance_update(&tracer->allowance, now, TRACED_PERCENT, cost);
    allowance_update(&tracee->tracing.allowance, now,
                     was_traced ? TRACED_PERCENT : UNTRACED_PERCENT, cost);
    /* Nothing could be resumed in a 32-bit process. */
    if (stop->thread.is_32_bit || shared_signals_are_expected(tracer, tracee))
        return true;
    struct traced_process *process = keyed_find(&tracer->processes, tracee->pid);
    if (process->debuggee_stops) {
        process->debuggee_stops--;
        return true;
    }
    /* Only a call can use the allowance up, and that call is seen through. */
    return (was_traced && stop->thread.kind != STOP_AT_EXIT) ||
           (tracer->allowance.left_ns > 0 && tracee->tracing.allowance.left_ns > 0);
}

sp_error *call_tracing_handle_stop(struct tracer *tracer, struct tracee *tracee, struct stop *stop)
{
    struct call_tracing *tracing = &tracee->tracing;
    struct resumption *resumption = &tracee->resumption;
    struct stop judged = *stop; /* a sample needs the registers as they were */
    bool was_traced = tracing->position != CALLS_UNTRACED, must_trace = tracee->is_recalled;
    if (!was_traced)
        tracing->untraced_until = monotonic_ns();
    switch (stop->thread.kind) {
    case STOP_AT_ENTRY:
        handle_entry(tracer, tracee, &judged.thread);
        break;
    case STOP_AT_EXIT:
        TRY(handle_exit(tracer, tracee, &judged.thread, &must_trace));
        break;
    case STOP_AT_EVENT:
        if (!was_traced || stop->event == PTRACE_EVENT_EXEC)
            note_entry(tracer, tracee, &judged.thread);
        break;
    default:
        TRY(handle_return(tracer, tracee, &judged, &must_trace));
        tracing->position = BETWEEN_CALLS;
    }
    stop->signal = judged.signal;
    bool is_wanted = may_trace(tracer, tracee, stop, was_traced) || must_trace,
         is_needed =
             resumption->phase || (tracing->position == INSIDE_CALL && tracing->is_disturbed);
    if ((!is_needed && (!is_wanted || tracer->is_leaving)) || stop->event == PTRACE_EVENT_EXIT)
        tracing->position = CALLS_UNTRACED;
    if (resumption->deadline)
        tracer->timeout_at = MIN(tracer->timeout_at, resumption->deadline);
    return tracing->own_cpu_ns >= tracer->holders.schedule.period / 4
               ? sample_tracing_cost(tracer, tracee)
               : NULL;
}

void call_tracing_end_timeouts(struct tracer *tracer, int64_t now)
{
    tracer->timeout_at = INT64_MAX;
    vec_each (tracee, &tracer->tracees) {
        const struct resumption *resumption = &tracee->resumption;
        if (resumption->phase != RESUMPTION_ENTERED || !resumption->deadline ||
            tracee->is_interrupted)
            continue;
        if (resumption->deadline > now)
            tracer->timeout_at = MIN(tracer->timeout_at, resumption->deadline);
        else
            tracee->is_interrupted = ptrace(PTRACE_INTERRUPT, tracee->tid, 0, 0) == 0;
    }
}

bool call_tracing_may_detach(const struct tracer *tracer, const struct tracee *tracee,
                             const struct stop *stop)
{
    /* On its way out it could take, unseen, a signal that has woken the main thread. */
    bool waits_for_leader = tracee->tid != tracee->pid &&
                            keyed_find(&tracer->tracees, tracee->pid) &&
                            shared_signals_are_expected(tracer, tracee);
    return !waits_for_leader && tracee->tracing.position == CALLS_UNTRACED &&
           !stop->is_group_stop && stop->thread.kind != STOP_AT_ENTRY &&
           stop->thread.kind != STOP_AT_EVENT;
}

/*
 * A tracer's exit marks a signal as pending in a stopped thread, which must not be at an entry. And
 * an ignored signal that comes during that exit interrupts a call which nobody then resumes.
 */
bool call_tracing_needs_tracer(const struct tracee *tracee)
{
    const struct call_tracing *tracing = &tracee->tracing;
    if (tracee->is_exiting || tracee->is_suspended)
        return false;
    return tracee->is_interrupted || tracing->position == BETWEEN_CALLS ||
           (tracing->position == INSIDE_CALL && tracing->is_disturbed) ||
           resumption_needs_tracer(&tracee->resumption) || monotonic_ns() < tracee->series_until;
}

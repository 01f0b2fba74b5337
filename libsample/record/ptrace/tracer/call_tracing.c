#include "call_tracing.h"

#include "samples.h"
#include "shared_signals.h"
#include "signal_forwarding.h"
#include "signals.h"

#include <sys/syscall.h>

enum { STOPS_AVERAGED = 16 }; /* in the moving average `typical_stop_ns` */

static sp_error *report(struct tracer *tracer, struct tracee *tracee, enum harm harm)
{
    static const struct {
        const char *code, *effect;
    } warnings[] = {[HARM_EARLY_RETURN] = {"ptrace-cut-call", "may have returned early"},
                    [HARM_LATE_TIMEOUT] = {"ptrace-late-timeout", "timed out late"},
                    [HARM_LOST_ERROR] = {"ptrace-lost-error", "lost a socket error"}};
    if (harm == HARM_NONE)
        return NULL;
    return tracer_alert(tracer, tracee, warnings[harm].code,
                        "was interrupted by ptrace in system call %ld, which %s",
                        tracee->resumption.partial.call.number, warnings[harm].effect);
}

/* When the sleep that the thread has just left was first seen, or 0. */
static int64_t blocked_at(const struct tracee *tracee)
{
    bool is_this_call = tracee->tracing.position == CALLS_UNTRACED ||
                        tracee->blocked.at > tracee->tracing.entered_at;
    return is_this_call && tracee_was_seen_waiting(tracee) ? tracee->blocked.at : 0;
}

static sp_error *resume_call(struct tracer *tracer, struct tracee *tracee, struct stopped *thread)
{
    struct call_record record = {.blocked_at = blocked_at(tracee),
                                 .known_filters = tracer->inherited_filters};
    if (tracee->tracing.position == CALLS_UNTRACED) {
        record.began_at = record.blocked_at ?: monotonic_ns();
        record.predates_attach = record.began_at == tracee->attached_at;
    } else {
        record.began_at = tracee->tracing.entered_at;
    }
    return report(tracer, tracee, resumption_begin(&tracee->resumption, thread, record));
}

/* Another thread may yet dequeue the signal that ended this call, and it would then be forwarded
 * into the next one. So the call is resumed, until a signal does reach this thread. */
static bool may_lose_its_signal(const struct tracer *tracer, const struct tracee *tracee,
                                const struct stopped *thread)
{
    const struct traced_process *process = keyed_find(&tracer->processes, tracee->pid);
    return thread->result == -EINTR && !thread->is_32_bit && process->thread_count > 1 &&
           (shared_signal_is_pending(tracee->tid) || any_stop_is_pending());
}

/* At an exit stop: whether a signal was pending during the call only because of tracing. */
static bool tracing_interrupted(const struct tracer *tracer, const struct tracee *tracee,
                                const struct stopped *thread)
{
    return tracee->interrupt || tracee->tracing.entry_kind == ENTRY_DISTURBED ||
           spurious_signal_is_pending(tracee->tid) || may_lose_its_signal(tracer, tracee, thread) ||
           shared_signal_was_taken(tracer, tracee, !result_is_often_short(thread));
}

static void note_entry(struct tracer *tracer, struct tracee *tracee, const struct stopped *thread)
{
    struct call_tracing *tracing = &tracee->tracing;
    tracing->position = INSIDE_CALL;
    tracing->entry = *thread;
    tracing->entered_at = monotonic_ns();
    tracing->last_resumed_at = tracee->resumed.at;
    tracing->entry_kind = ENTRY_CLEAN;
    tracee->sampler.at_entry_ns = tracee->latest.on_cpu_ns;
    tracee->sampler.counted_ns =
        tracee->latest.on_cpu_ns + MIN(tracer->min_call_cpu_ns, MAX_STOP_CPU_NS);
}

static void handle_entry(struct tracer *tracer, struct tracee *tracee, struct stopped *thread)
{
    struct call_tracing *tracing = &tracee->tracing;
    struct resumption *resumption = &tracee->resumption;
    note_entry(tracer, tracee, thread);
    resumption->drops_sigpipe = false;
    if (tracee->interrupt) {
        /* A seccomp filter would see a cancelled call as number -1, and might kill the thread. */
        bool is_cancelled =
            !task_status_field(tracee->tid, "Seccomp", 10) && stopped_cancel_call(thread);
        tracing->entry_kind = is_cancelled ? ENTRY_CANCELLED : ENTRY_DISTURBED;
    }
    if (resumption->phase && tracing->entry_kind != ENTRY_CANCELLED)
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
    if (tracing->entry_kind == ENTRY_CANCELLED || !thread->in_call)
        return NULL;
    tracer->min_call_cpu_ns =
        MIN(tracer->min_call_cpu_ns, tracee->latest.on_cpu_ns - tracee->sampler.at_entry_ns);
    TRY(sample_inside_call(tracer, tracee));
    thread->call.arguments[0] = tracing->entry.call.arguments[0];
    if (resumption->phase) {
        *must_trace = true;
        return report(tracer, tracee,
                      resumption_continue(resumption, thread, blocked_at(tracee),
                                          tracing_interrupted(tracer, tracee, thread)));
    }
    if (failed_to_attach(tracer, thread))
        return tracer_alert(
            tracer, tracee, "ptrace-nested",
            "could not attach to a recorded process, which can have only one tracer");
    if (!result_may_be_short(thread) || !tracing_interrupted(tracer, tracee, thread))
        return NULL;
    *must_trace = true;
    return resume_call(tracer, tracee, thread);
}

/* For a stop on the return to user mode. */
static sp_error *handle_return(struct tracer *tracer, struct tracee *tracee, struct stop *stop,
                               bool *must_trace)
{
    struct resumption *resumption = &tracee->resumption;
    struct stopped *thread = &stop->thread;
    if (stop->signal == SIGPIPE && resumption->drops_sigpipe)
        stop->signal = 0;
    bool is_unchecked = tracee->tracing.position == CALLS_UNTRACED && result_may_be_short(thread);
    bool is_ignored = stop->signal && signal_is_ignored(tracee->tid, stop->signal);
    if (stop->signal && !is_ignored && forward_signal(tracer, tracee, stop->signal))
        stop->signal = 0;
    bool is_genuine = stop->is_group_stop || (stop->signal && !is_ignored);
    if (is_ignored || stop->signal == SIGCONT)
        TRY(shared_signals_note_delivery(tracer, tracee, stop->signal));
    if (is_genuine && resumption->phase)
        resumption_end(resumption, thread);
    if (!is_unchecked)
        return NULL;
    /* More stops may follow on this return, and must not undo a genuine interruption. */
    *must_trace |= is_genuine;
    return is_genuine ? NULL : resume_call(tracer, tracee, thread);
}

/* The kernel does not time stops. If the thread has not slept, they are the unaccounted time. */
static int64_t cost_of_stop(struct tracer *tracer, struct tracee *tracee, const struct stop *stop,
                            int64_t now)
{
    struct call_tracing *tracing = &tracee->tracing;
    tracing->overhead_cpu_ns += MIN(tracer->min_call_cpu_ns, MAX_STOP_CPU_NS);
    if (stop->was_in_wait || tracee->latest.slices != tracee->resumed.times.slices + 1)
        return tracer->typical_stop_ns;
    int64_t stopped =
        MAX(now - tracee->resumed.at - tracee_active_since(tracee, tracee->resumed.times), 0);
    tracee->stopped_ns += stopped;
    tracing->overhead_delay_ns +=
        stopped + tracee->latest.runnable_ns - tracee->resumed.times.runnable_ns;
    /* Waking the thread takes about as long as waking the tracer did. */
    tracer->typical_stop_ns += (2 * stopped - tracer->typical_stop_ns) / STOPS_AVERAGED;
    return tracer->typical_stop_ns;
}

static bool may_trace(struct tracer *tracer, struct tracee *tracee, const struct stop *stop,
                      bool was_traced)
{
    int64_t now = monotonic_ns();
    bool is_at_call = stop->thread.kind == STOP_AT_ENTRY || stop->thread.kind == STOP_AT_EXIT;
    int64_t cost = is_at_call ? cost_of_stop(tracer, tracee, stop, now) : 0;
    /* Signal stops are unavoidable, so they are recorded as overhead but use no tokens. */
    if (stop->thread.kind == STOP_FOR_SIGNAL)
        cost_of_stop(tracer, tracee, stop, now);
    token_bucket_update(&tracer->bucket, now, TRACED_PERCENT, cost);
    token_bucket_update(&tracee->tracing.bucket, now,
                        was_traced ? TRACED_PERCENT : UNTRACED_PERCENT, cost);
    /* A 32-bit process's calls cannot be resumed. */
    if ((stop->thread.is_32_bit && !tracer->only_follows) ||
        shared_signals_are_expected(tracer, tracee))
        return true;
    struct traced_process *process = keyed_find(&tracer->processes, tracee->pid);
    if (process->debuggee_stops) {
        process->debuggee_stops--;
        return true;
    }
    /* Only calls use tokens, and a traced call stays traced until its exit. */
    return (was_traced && stop->thread.kind != STOP_AT_EXIT) ||
           (!tracer->only_follows && tracer->bucket.tokens_ns > 0 &&
            tracee->tracing.bucket.tokens_ns > 0);
}

static bool is_in_disturbed_call(const struct call_tracing *tracing)
{
    return tracing->position == INSIDE_CALL && tracing->entry_kind == ENTRY_DISTURBED;
}

/* A restart lasts from an exit stop to the next entry, unless a signal or a group stop comes. */
static void note_restart(struct tracee *tracee, const struct stop *stop)
{
    const struct resumption *resumption = &tracee->resumption;
    struct call_tracing *tracing = &tracee->tracing;
    int64_t result = resumption->phase ? resumption->partial.result : stop->thread.result;
    if (stop->thread.kind == STOP_AT_EXIT)
        tracing->is_restarting = stop->thread.in_call && is_restart_code(result);
    else if (tracing->position == INSIDE_CALL || stop->signal || stop->is_group_stop)
        tracing->is_restarting = false;
}

sp_error *call_tracing_handle_stop(struct tracer *tracer, struct tracee *tracee, struct stop *stop)
{
    struct call_tracing *tracing = &tracee->tracing;
    struct resumption *resumption = &tracee->resumption;
    struct stop copy = *stop; /* a sample needs the original registers */
    bool was_traced = tracing->position != CALLS_UNTRACED,
         must_trace = tracee->interrupt == INTERRUPT_RETRACE;
    if (!was_traced)
        tracing->untraced_until = monotonic_ns();
    switch (stop->thread.kind) {
    case STOP_AT_ENTRY:
        handle_entry(tracer, tracee, &copy.thread);
        break;
    case STOP_AT_EXIT:
        TRY(handle_exit(tracer, tracee, &copy.thread, &must_trace));
        break;
    case STOP_AT_EVENT:
        if (!was_traced || stop->event == PTRACE_EVENT_EXEC)
            note_entry(tracer, tracee, &copy.thread);
        break;
    default:
        TRY(handle_return(tracer, tracee, &copy, &must_trace));
        tracing->position = BETWEEN_CALLS;
    }
    stop->signal = copy.signal;
    note_restart(tracee, &copy);
    forward_deferred_signal(tracee);
    if (stop->thread.kind != STOP_AT_ENTRY)
        tracing->repeats_wait = tracee->interrupt == INTERRUPT_RETRACE && stop->was_in_wait &&
                                stop->thread.in_call && is_interruption(stop->thread.result);
    bool is_wanted = may_trace(tracer, tracee, stop, was_traced) || must_trace;
    bool is_needed =
        resumption->phase || is_in_disturbed_call(tracing) || tracee->signals.is_deferred;
    if ((!is_needed && (!is_wanted || tracer->is_detaching)) || stop->event == PTRACE_EVENT_EXIT)
        tracing->position = CALLS_UNTRACED;
    tracing->is_restarting &= tracing->position != CALLS_UNTRACED;
    if (resumption->deadline)
        tracer->timeout_at = MIN(tracer->timeout_at, resumption->deadline);
    /* Overhead is posted in batches, since an event per stop would add to it. */
    return tracing->overhead_cpu_ns >= tracer->schedule.period / 4
               ? tracer_post_overhead(tracer, tracee)
               : NULL;
}

void call_tracing_end_timeouts(struct tracer *tracer, int64_t now)
{
    tracer->timeout_at = INT64_MAX;
    vec_each (tracee, &tracer->tracees) {
        const struct resumption *resumption = &tracee->resumption;
        if (resumption->phase != RESUMPTION_ENTERED || !resumption->deadline || tracee->interrupt)
            continue;
        if (resumption->deadline > now)
            tracer->timeout_at = MIN(tracer->timeout_at, resumption->deadline);
        else
            tracee_interrupt(tracee, INTERRUPT_PLAIN);
    }
}

bool call_tracing_may_detach(const struct tracer *tracer, const struct tracee *tracee,
                             const struct stop *stop)
{
    /* While detaching, a thread could silently dequeue a signal that woke the main thread. */
    bool waits_for_leader = tracee->tid != tracee->pid &&
                            keyed_find(&tracer->tracees, tracee->pid) &&
                            shared_signals_are_expected(tracer, tracee);
    return !waits_for_leader && tracee->tracing.position == CALLS_UNTRACED &&
           !stop->is_group_stop && stop->thread.kind != STOP_AT_ENTRY &&
           stop->thread.kind != STOP_AT_EVENT;
}

/* The tracer's exit marks a signal as pending in a stopped thread, which must not be at a call's
 * entry. An ignored signal during that exit would also interrupt a call that nothing resumes. */
bool call_tracing_needs_tracer(const struct tracee *tracee)
{
    const struct call_tracing *tracing = &tracee->tracing;
    if (tracee->state != TRACEE_ACTIVE)
        return false;
    return tracee->interrupt || tracing->position == BETWEEN_CALLS ||
           is_in_disturbed_call(tracing) || resumption_needs_tracer(&tracee->resumption) ||
           monotonic_ns() < tracee->signals.burst_until;
}

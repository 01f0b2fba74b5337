#include "shared_signals.h"

#include "signals.h"

#include <signal.h>

/* From a child's end until some thread has taken its SIGCHLD: a few of the scheduler's slices. */
#define DELIVERY_NS (10 * NS_PER_MS)
/* Others come in series, as when a window is resized. A wrong guess costs only speed. */
#define SERIES_NS NS_PER_S

static bool awaits_child(const struct traced_process *process, int64_t now)
{
    return process->dying_children || now < process->child_died_at + DELIVERY_NS;
}

bool shared_signals_are_expected(const struct tracer *tracer, const struct tracee *tracee)
{
    const struct traced_process *process = keyed_find(&tracer->processes, tracee->pid);
    int64_t now = monotonic_ns();
    return process->thread_count > 1 && (awaits_child(process, now) || now < process->series_until);
}

/* A call that began before we attached would lose its timeout, so it is left in peace. */
static void trace_all_threads(struct tracer *tracer, uint32_t pid, uint32_t stopped_tid)
{
    vec_each (tracee, &tracer->tracees)
        if (tracee->pid == pid && tracee->tid != stopped_tid && !tracer->is_leaving &&
            tracee->tracing.position == CALLS_UNTRACED && !tracee->is_interrupted &&
            !tracee->is_exiting && !tracee_sleeps_since_attaching(tracee))
            tracee_recall(tracee);
}

static bool was_sent_to_thread(uint32_t tid, int signal)
{
    siginfo_t info;
    return signal == SIGPIPE || signal == SIGXFSZ ||
           (ptrace(PTRACE_GETSIGINFO, tid, 0, &info) == 0 && info.si_code == SI_TKILL);
}

/* The kernel wakes the main thread for a signal if it can; for SIGCHLD, the child's parent. */
static sp_error *report_theft(struct tracer *tracer, const struct tracee *taker, int signal)
{
    struct tracee *leader = keyed_find(&tracer->tracees, taker->pid);
    if (!leader || leader == taker || leader->is_exiting || signal == SIGCHLD ||
        signal_is_blocked(leader->tid, signal))
        return NULL;
    bool is_untraced = leader->tracing.position == CALLS_UNTRACED;
    if (!is_untraced && leader->tracing.untraced_until < taker->resumed_at)
        return NULL;
    if (is_untraced && !leader->is_interrupted && !tracer->is_leaving)
        tracee_recall(leader);
    return tracer_alert(tracer, leader, "ptrace-cut-call",
                        "may have been woken by signal %d, which it ignores, because it is traced; "
                        "another thread took the signal, so a system call may have returned early",
                        signal);
}

sp_error *shared_signals_note_delivery(struct tracer *tracer, struct tracee *tracee, int signal)
{
    struct traced_process *process = keyed_find(&tracer->processes, tracee->pid);
    int64_t now = monotonic_ns();
    tracee->series_until = now + SERIES_NS;
    if (process->thread_count == 1 || was_sent_to_thread(tracee->tid, signal))
        return NULL;
    process->signalled_at = now;
    if (signal == SIGCHLD && awaits_child(process, now))
        return NULL;
    if (now >= process->series_until)
        trace_all_threads(tracer, tracee->pid, tracee->tid);
    process->series_until = now + SERIES_NS;
    /* SIGCONT stops every thread, so none leaves its call unseen. */
    return signal == SIGCONT ? NULL : report_theft(tracer, tracee, signal);
}

void shared_signals_note_sleep(const struct tracer *tracer, struct tracee *tracee)
{
    if (tracee->tid != tracee->pid || tracee->tracing.position != CALLS_UNTRACED ||
        tracee->status.state != 'S' || tracee_sleeps_since_attaching(tracee))
        return;
    const struct traced_process *process = keyed_find(&tracer->processes, tracee->pid);
    if (process->thread_count > 1)
        tracee_recall(tracee);
}

void shared_signals_note_dying(struct tracer *tracer, struct tracee *tracee)
{
    struct traced_process *parent = keyed_find(&tracer->processes, tracee->status.parent);
    if (tracee->tid != tracee->pid || !parent || parent->thread_count == 1 ||
        !signal_is_ignored(parent->pid, SIGCHLD))
        return;
    tracee->awaited_by = parent->pid;
    parent->dying_children++;
    trace_all_threads(tracer, parent->pid, 0);
}

void shared_signals_note_death(struct tracer *tracer, const struct tracee *tracee)
{
    struct traced_process *parent = keyed_find(&tracer->processes, tracee->awaited_by);
    if (!parent || !parent->dying_children)
        return;
    parent->dying_children--;
    parent->child_died_at = monotonic_ns();
}

bool shared_signal_was_taken(const struct tracer *tracer, const struct tracee *tracee,
                             bool is_likely)
{
    const struct traced_process *process = keyed_find(&tracer->processes, tracee->pid);
    if (process->signalled_at > tracee->tracing.set_off_at)
        return true;
    if (process->thread_count == 1 || !(is_likely || shared_signals_are_expected(tracer, tracee)) ||
        !any_stop_is_waiting())
        return false;
    vec_each (other, &tracer->tracees)
        if (other->pid == tracee->pid && spurious_signal_is_held_by(other->tid))
            return true;
    return false;
}

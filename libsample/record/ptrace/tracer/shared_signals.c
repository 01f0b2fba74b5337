#include "shared_signals.h"

#include "signals.h"

/* From a child's exit until a thread has dequeued its SIGCHLD: a few scheduler slices. */
#define DELIVERY_NS (10 * NS_PER_MS)
/* Other signals come in bursts, as when a window is resized. A wrong guess costs only speed. */
#define SIGNAL_BURST_NS NS_PER_S

static bool awaits_child(const struct traced_process *process, int64_t now)
{
    return process->exiting_children || now < process->child_reaped_at + DELIVERY_NS;
}

bool shared_signals_are_expected(const struct tracer *tracer, const struct tracee *tracee)
{
    const struct traced_process *process = keyed_find(&tracer->processes, tracee->pid);
    int64_t now = monotonic_ns();
    return process->thread_count > 1 && (awaits_child(process, now) || now < process->burst_until);
}

/* Skips a call that began before attaching, since an interrupt would restart its timeout. */
static void trace_all_threads(struct tracer *tracer, uint32_t pid, uint32_t stopped_tid)
{
    vec_each (tracee, &tracer->tracees)
        if (tracee->pid == pid && tracee->tid != stopped_tid && !tracer->is_detaching &&
            tracee->tracing.position == CALLS_UNTRACED && !tracee->interrupt &&
            tracee->state != TRACEE_EXITING && !tracee_sleeps_since_attaching(tracee))
            tracee_retrace(tracee);
}

static bool was_sent_to_thread(uint32_t tid, int signal)
{
    siginfo_t info;
    return signal == SIGPIPE || signal == SIGXFSZ ||
           (ptrace(PTRACE_GETSIGINFO, tid, 0, &info) == 0 && info.si_code == SI_TKILL);
}

/* The kernel wakes the main thread if it can, or for SIGCHLD the thread that forked. */
static sp_error *report_stolen_signal(struct tracer *tracer, const struct tracee *receiver,
                                      int signal)
{
    struct tracee *leader = keyed_find(&tracer->tracees, receiver->pid);
    if (!leader || leader == receiver || leader->state == TRACEE_EXITING || signal == SIGCHLD ||
        signal_is_blocked(leader->tid, signal))
        return NULL;
    bool is_untraced = leader->tracing.position == CALLS_UNTRACED;
    if (!is_untraced && leader->tracing.untraced_until < receiver->resumed.at)
        return NULL;
    if (is_untraced && !leader->interrupt && !tracer->is_detaching)
        tracee_retrace(leader);
    return tracer_alert(
        tracer, leader, "ptrace-cut-call",
        "may have been woken by ignored signal %d under ptrace, ending a call early", signal);
}

sp_error *shared_signals_note_delivery(struct tracer *tracer, struct tracee *tracee, int signal)
{
    struct traced_process *process = keyed_find(&tracer->processes, tracee->pid);
    int64_t now = monotonic_ns();
    tracee->signals.burst_until = now + SIGNAL_BURST_NS;
    if (process->thread_count == 1 || was_sent_to_thread(tracee->tid, signal))
        return NULL;
    process->signalled_at = now;
    if (signal == SIGCHLD && awaits_child(process, now))
        return NULL;
    if (now >= process->burst_until)
        trace_all_threads(tracer, tracee->pid, tracee->tid);
    process->burst_until = now + SIGNAL_BURST_NS;
    /* SIGCONT causes a stop in every thread, so none leaves its call unobserved. */
    return signal == SIGCONT ? NULL : report_stolen_signal(tracer, tracee, signal);
}

/* The kernel restarts these with the time that is left, unless a seccomp filter forbids that. */
static bool keeps_its_deadline(const struct tracer *tracer, const struct tracee *tracee)
{
    struct system_call call = tracee_read_call(tracee);
    bool is_endless_epoll =
        system_call_is_among(call.number, " epoll_wait epoll_pwait ") && (int)call.arguments[3] < 0;
    return (is_endless_epoll ||
            system_call_is_among(call.number,
                                 " pause rt_sigsuspend poll ppoll select pselect6 nanosleep "
                                 "clock_nanosleep futex wait4 waitid ")) &&
           !has_own_seccomp_filter(tracer, tracee->tid);
}

void shared_signals_note_sleep(const struct tracer *tracer, struct tracee *tracee)
{
    if (tracee->tid != tracee->pid || tracee->tracing.position != CALLS_UNTRACED ||
        tracee->status.state != 'S')
        return;
    const struct traced_process *process = keyed_find(&tracer->processes, tracee->pid);
    if (process->thread_count > 1 &&
        (!tracee_sleeps_since_attaching(tracee) || keeps_its_deadline(tracer, tracee)))
        tracee_retrace(tracee);
}

void shared_signals_note_exit(struct tracer *tracer, struct tracee *tracee)
{
    struct traced_process *parent = keyed_find(&tracer->processes, tracee->status.parent);
    if (tracee->tid != tracee->pid || !parent || parent->thread_count == 1 ||
        !signal_is_ignored(parent->pid, SIGCHLD))
        return;
    tracee->signals.awaited_by = parent->pid;
    parent->exiting_children++;
    trace_all_threads(tracer, parent->pid, 0);
}

void shared_signals_note_reaped(struct tracer *tracer, const struct tracee *tracee)
{
    struct traced_process *parent = keyed_find(&tracer->processes, tracee->signals.awaited_by);
    if (!parent || !parent->exiting_children)
        return;
    parent->exiting_children--;
    parent->child_reaped_at = monotonic_ns();
}

bool shared_signal_was_taken(const struct tracer *tracer, const struct tracee *tracee,
                             bool is_likely)
{
    const struct traced_process *process = keyed_find(&tracer->processes, tracee->pid);
    if (process->signalled_at > tracee->tracing.last_resumed_at)
        return true;
    if (process->thread_count == 1 || !(is_likely || shared_signals_are_expected(tracer, tracee)) ||
        !any_stop_is_pending())
        return false;
    vec_each (other, &tracer->tracees)
        if (other->pid == tracee->pid && is_stopped_for_spurious_signal(other->tid))
            return true;
    return false;
}

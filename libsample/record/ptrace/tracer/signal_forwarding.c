#include "signal_forwarding.h"

#include "signals.h"

#include <sys/syscall.h>
#include <unistd.h>

/* Signals from timers and files, and those that a process queues for itself, may be directed at one
 * thread, which siginfo does not show. Resending a job-control signal would repeat its effect. */
static bool is_sent_to_process(const siginfo_t *info, uint32_t pid)
{
    int signal = info->si_signo;
    if (signal >= SIGCONT && signal <= SIGTTOU)
        return false;
    if (info->si_code == SI_USER) /* the kernel sends these two as if from the thread */
        return (uint32_t)info->si_pid != pid || (signal != SIGPIPE && signal != SIGXFSZ);
    if (info->si_code == SI_KERNEL)
        return signal == SIGALRM || signal == SIGHUP || signal == SIGINT || signal == SIGQUIT ||
               signal == SIGWINCH;
    return info->si_code == SI_QUEUE ? (uint32_t)info->si_pid != pid
                                     : signal == SIGCHLD && info->si_code > 0;
}

/* The kernel prefers the main thread, or for SIGCHLD the thread that started the child. */
static struct tracee *find_target(struct tracer *tracer, struct tracee *receiver,
                                  const siginfo_t *info)
{
    struct tracee *leader = keyed_find(&tracer->tracees, receiver->pid);
    if (info->si_signo != SIGCHLD || info->si_code <= 0)
        return leader;
    if (receiver->signals.has_forked)
        return receiver;
    if (leader && !leader->signals.has_forked)
        vec_each (other, &tracer->tracees)
            if (other->pid == receiver->pid && other->signals.has_forked)
                return other;
    return leader;
}

static uint64_t read_long(uint32_t tid, uint64_t address, uint64_t otherwise)
{
    uint64_t value;
    return address && memory_read(tid, address, &value, sizeof value) ? value : otherwise;
}

/* A spuriously woken wait has restored the thread's normal mask, but is about to restart. */
static bool accepts_signal(const struct tracee *tracee, int signal)
{
    if (!signal_is_blocked(tracee->tid, signal))
        return true;
    struct system_call call = tracee->resumption.phase        ? tracee->resumption.partial.call
                              : tracee->tracing.is_restarting ? tracee->tracing.entry.call
                                                              : tracee_read_call(tracee);
    uint64_t mask_at = call.number == SYS_rt_sigsuspend ? call.arguments[0]
                       : call.number == SYS_ppoll       ? call.arguments[3]
                       : call.number == SYS_epoll_pwait ? call.arguments[4]
                       : call.number == SYS_pselect6 ? read_long(tracee->tid, call.arguments[5], 0)
                                                     : 0;
    return !(read_long(tracee->tid, mask_at, UINT64_MAX) & SIGNAL_BIT(signal));
}

bool forward_signal(struct tracer *tracer, struct tracee *tracee, int signal)
{
    siginfo_t info;
    if (ptrace(PTRACE_GETSIGINFO, tracee->tid, 0, &info) != 0)
        return false;
    if (signal == tracee->signals.forwarded.si_signo && !tracee->signals.is_deferred) {
        if (info.si_code == SI_TKILL)
            ptrace(PTRACE_SETSIGINFO, tracee->tid, 0, &tracee->signals.forwarded);
        tracee->signals.forwarded.si_signo = 0;
        return false;
    }
    struct tracee *target =
        is_sent_to_process(&info, tracee->pid) ? find_target(tracer, tracee, &info) : NULL;
    if (!target || target == tracee || target->state == TRACEE_EXITING ||
        target->signals.forwarded.si_signo || tracer->is_detaching ||
        !accepts_signal(target, signal) ||
        (!target->tracing.is_restarting &&
         syscall(SYS_tgkill, target->pid, target->tid, signal) != 0))
        return false;
    target->signals.forwarded = info;
    target->signals.is_deferred = target->tracing.is_restarting;
    return true;
}

void forward_deferred_signal(struct tracee *tracee)
{
    if (!tracee->signals.is_deferred || tracee->tracing.is_restarting)
        return;
    tracee->signals.is_deferred = false;
    syscall(SYS_tgkill, tracee->pid, tracee->tid, tracee->signals.forwarded.si_signo);
}

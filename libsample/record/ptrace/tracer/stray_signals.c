#include "stray_signals.h"

#include "signals.h"

#include "libsample/record/os/procfs.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

/*
 * A timer's signal, a file's, and one that a process queues for itself may be meant for one thread,
 * which their information does not show. To send one of job control again would repeat its effect.
 */
static bool is_sent_to_process(const siginfo_t *info, uint32_t pid)
{
    int signal = info->si_signo;
    if (signal >= SIGCONT && signal <= SIGTTOU)
        return false;
    if (info->si_code == SI_USER) /* the kernel sends two in a thread's own name */
        return (uint32_t)info->si_pid != pid || (signal != SIGPIPE && signal != SIGXFSZ);
    if (info->si_code == SI_KERNEL)
        return signal == SIGALRM || signal == SIGHUP || signal == SIGINT || signal == SIGQUIT ||
               signal == SIGWINCH;
    return info->si_code == SI_QUEUE ? (uint32_t)info->si_pid != pid
                                     : signal == SIGCHLD && info->si_code > 0;
}

/* The kernel's first choice is the main thread; for news of a child, the one that started it. */
static struct tracee *find_home(struct tracer *tracer, struct tracee *taker, const siginfo_t *info)
{
    struct tracee *leader = keyed_find(&tracer->tracees, taker->pid);
    if (info->si_signo != SIGCHLD || info->si_code <= 0)
        return leader;
    if (taker->has_forked)
        return taker;
    if (leader && !leader->has_forked)
        vec_each (other, &tracer->tracees)
            if (other->pid == taker->pid && other->has_forked)
                return other;
    return leader;
}

static uint64_t read_long(uint32_t tid, uint64_t address, uint64_t otherwise)
{
    uint64_t value;
    return address && memory_read(tid, address, &value, sizeof value) ? value : otherwise;
}

/* A wait that was woken in vain has put the thread's usual mask back, and is about to start again.
 */
static bool lets_in(const struct tracee *tracee, int signal)
{
    if (!signal_is_blocked(tracee->tid, signal))
        return true;
    struct system_call call = tracee_read_call(tracee);

    uint64_t mask_at = call.number == SYS_rt_sigsuspend ? call.arguments[0]
                       : call.number == SYS_ppoll       ? call.arguments[3]
                       : call.number == SYS_epoll_pwait ? call.arguments[4]
                       : call.number == SYS_pselect6 ? read_long(tracee->tid, call.arguments[5], 0)
                                                     : 0;
    return !(read_long(tracee->tid, mask_at, UINT64_MAX) & SIGNAL_BIT(signal));
}

bool stray_signal_send_home(struct tracer *tracer, struct tracee *tracee, int signal)
{
    siginfo_t info;
    if (ptrace(PTRACE_GETSIGINFO, tracee->tid, 0, &info) != 0)
        return false;
    if (signal == tracee->stray_signal.si_signo) {
        if (info.si_code == SI_TKILL)
            ptrace(PTRACE_SETSIGINFO, tracee->tid, 0, &tracee->stray_signal);
        tracee->stray_signal.si_signo = 0;
        return false;
    }
    struct tracee *home =
        is_sent_to_process(&info, tracee->pid) ? find_home(tracer, tracee, &info) : NULL;
    if (!home || home == tracee || home->is_exiting || home->stray_signal.si_signo ||
        tracer->is_leaving || !lets_in(home, signal) ||
        syscall(SYS_tgkill, home->pid, home->tid, signal) != 0)
        return false;
    home->stray_signal = info;
    return true;
}

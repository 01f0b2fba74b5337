#include "stray_signals.h"

#include "signals.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The others may be meant for one thread, which their information does not show. */
static bool is_sent_to_process(const siginfo_t *info)
{
    int signal = info->si_signo;
    return (info->si_code == SI_USER || info->si_code == SI_KERNEL) &&
           (signal == SIGALRM || signal == SIGHUP || signal == SIGINT || signal == SIGQUIT ||
            signal == SIGTERM || signal == SIGUSR1 || signal == SIGUSR2 || signal == SIGWINCH);
}

bool stray_signal_send_home(struct tracer *tracer, struct tracee *tracee, int signal)
{
    struct tracee *leader = keyed_find(&tracer->tracees, tracee->pid);
    siginfo_t info;
    if (!leader || ptrace(PTRACE_GETSIGINFO, tracee->tid, 0, &info) != 0)
        return false;
    if (tracee == leader) {
        if (signal == leader->stray_signal.si_signo && info.si_code == SI_TKILL)
            ptrace(PTRACE_SETSIGINFO, leader->tid, 0, &leader->stray_signal);
        leader->stray_signal.si_signo =
            signal == leader->stray_signal.si_signo ? 0 : leader->stray_signal.si_signo;
        return false;
    }
    if (!is_sent_to_process(&info) || leader->is_exiting || leader->stray_signal.si_signo ||
        tracer->is_leaving || signal_is_blocked(leader->tid, signal) ||
        syscall(SYS_tgkill, leader->pid, leader->tid, signal) != 0)
        return false;
    leader->stray_signal = info;
    return true;
}

#include "signals.h"

#include "libsample/record/os/procfs.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#define IGNORED_BY_DEFAULT \
    (SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH) | SIGNAL_BIT(SIGCONT))

struct signal_sets {
    uint64_t pending, blocked, ignored;
};

static struct signal_sets read_sets(uint32_t tid)
{
    char status[8192];
    if (!task_read(tid, 0, "status", status, sizeof status))
        return (struct signal_sets){0};
    return (struct signal_sets){
        .pending = number_after(status, "\nSigPnd:", 16) | number_after(status, "\nShdPnd:", 16),
        .blocked = number_after(status, "\nSigBlk:", 16),
        .ignored = number_after(status, "\nSigIgn:", 16) |
                   (IGNORED_BY_DEFAULT & ~number_after(status, "\nSigCgt:", 16))};
}

bool is_stop_signal(int signal)
{
    return signal == SIGSTOP || signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

bool signal_is_ignored(uint32_t tid, int signal)
{
    return read_sets(tid).ignored & SIGNAL_BIT(signal);
}

bool signal_is_blocked(uint32_t tid, int signal)
{
    return read_sets(tid).blocked & SIGNAL_BIT(signal);
}

/* SIGCONT wakes every traced thread of a process, even if it is blocked or another handles it. */
bool signal_is_spurious(uint32_t tid, int signal)
{
    return signal == SIGCONT || signal_is_ignored(tid, signal);
}

static bool has_queued_signal(uint32_t tid, uint32_t flags)
{
    siginfo_t first;
    struct __ptrace_peeksiginfo_args range = {.flags = flags, .nr = 1};
    return ptrace(PTRACE_PEEKSIGINFO, tid, &range, &first) > 0;
}

bool shared_signal_is_pending(uint32_t tid)
{
    return has_queued_signal(tid, PTRACE_PEEKSIGINFO_SHARED);
}

bool spurious_signal_is_pending(uint32_t tid)
{
    /* These two requests cost a tenth as much as reading the status file. */
    if (!has_queued_signal(tid, 0) && !shared_signal_is_pending(tid))
        return false;
    struct signal_sets sets = read_sets(tid);
    return sets.pending & ((sets.ignored & ~sets.blocked) | SIGNAL_BIT(SIGCONT));
}

/* The status of an unhandled stop, or 0. */
static int peek_stop(idtype_t which, uint32_t tid)
{
    siginfo_t info = {0};
    waitid(which, tid, &info, WSTOPPED | WNOHANG | WNOWAIT | __WALL);
    return info.si_pid ? info.si_status : 0;
}

bool is_stopped_for_spurious_signal(uint32_t tid)
{
    int status = peek_stop(P_PID, tid);
    return status > 0 && status < NSIG && signal_is_spurious(tid, status);
}

bool any_stop_is_pending(void)
{
    return peek_stop(P_ALL, 0);
}

bool is_breakpoint_signal(uint32_t tid)
{
    siginfo_t info;
    return ptrace(PTRACE_GETSIGINFO, tid, 0, &info) == 0 && info.si_code == TRAP_HWBKPT;
}

bool breakpoint_signal_is_pending(uint32_t tid)
{
    siginfo_t info;
    for (struct __ptrace_peeksiginfo_args next = {.nr = 1};
         ptrace(PTRACE_PEEKSIGINFO, tid, &next, &info) > 0; next.off++)
        if (info.si_signo == SIGTRAP && info.si_code == TRAP_HWBKPT)
            return true;
    return false;
}

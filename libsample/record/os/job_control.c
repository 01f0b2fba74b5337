#include "job_control.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

void job_control_add_signals(sigset_t *signals)
{
    sigaddset(signals, SIGTSTP);
    sigaddset(signals, SIGUSR1);
    sigaddset(signals, SIGUSR2);
}

static void suspend(void)
{
    sigset_t stop, before;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    raise(SIGTSTP);
    pthread_sigmask(SIG_UNBLOCK, &stop, &before);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

bool job_control_take_signal(struct command *command, const struct signalfd_siginfo *signal)
{
    int number = (int)signal->ssi_signo;
    bool is_running = command->pid && !command->has_exited;
    if (number == SIGUSR1 || number == SIGUSR2) {
        if (is_running)
            kill(command->pid, number);
        return true;
    }
    if (number != SIGTSTP)
        return false;
    /* A SIGTSTP from kill(2) may be meant for us alone; its sender will continue us. */
    if (!is_running || signal->ssi_code != SI_KERNEL)
        suspend();
    else
        command->has_pending_stop = true;
    job_control_follow_stop(command);
    return true;
}

static bool is_in_foreground(void)
{
    SCOPED_FD terminal = open("/dev/tty", O_RDONLY | O_NOCTTY | O_CLOEXEC);
    return tcgetpgrp(terminal) == getpgrp();
}

/* Follow only terminal stops. Anyone else would continue the command, but not us. */
void job_control_follow_stop(struct command *command)
{
    siginfo_t stop = {0};
    if (command->pid && !command->has_exited)
        waitid(P_PID, (id_t)command->pid, &stop, WSTOPPED | WNOHANG | WNOWAIT);
    if (!stop.si_pid || (stop.si_status != SIGTSTP && !command->has_pending_stop) ||
        !is_in_foreground())
        return;
    command->has_pending_stop = false;
    waitid(P_PID, (id_t)command->pid, &stop, WSTOPPED | WNOHANG); /* consume the report */
    suspend();
}

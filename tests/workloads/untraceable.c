/* untraceable SCENARIO: does what the kernel does not let a traced process do undisturbed. */
#include "syscalls.h"

#include <signal.h>
#include <sys/ptrace.h>

/* Its descriptor is gone once the call has been interrupted, so there is nothing to resume. */
static void linger(void)
{
    int ends[2];
    open_channel(TCP_SOCKET, ends);
    CHECK(!setsockopt(ends[1], SOL_SOCKET, SO_LINGER, &(struct linger){1, 20},
                      sizeof(struct linger)));
    while (send(ends[1], sent, sizeof sent, MSG_DONTWAIT) > 0)
        ;
    if (!fork()) {
        close(ends[1]);
        usleep(600000);
        _exit(0);
    }
    usleep(200000);
    close(ends[1]);
}

static void start_under_debugger(void)
{
    int status;
    pid_t child = fork();
    if (!child)
        _exit(ptrace(PTRACE_TRACEME, 0, 0, 0) || raise(SIGSTOP));
    CHECK(waitpid(child, &status, 0) == child && WIFSTOPPED(status));
    CHECK(!ptrace(PTRACE_CONT, child, 0, 0));
    join(child);
}

static void attach_debugger(void)
{
    pid_t child = fork();
    if (!child)
        _exit(pause());
    usleep(100000);
    ptrace(PTRACE_SEIZE, child, 0, 0);
    kill(child, SIGKILL);
}

int main(int argc, char **argv)
{
    CHECK(argc >= 2);
    if (!strcmp(argv[1], "linger"))
        linger();
    else if (!strcmp(argv[1], "debug"))
        start_under_debugger();
    else if (!strcmp(argv[1], "attach"))
        attach_debugger();
    else
        printf("user %u with %s\n", geteuid(), argv[argc - 1]);
    return 0;
}

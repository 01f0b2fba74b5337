/* untraceable SCENARIO: does what is hard, or impossible, for a tracer to leave undisturbed. */
#include "syscalls.h"

#include "burn.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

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

static void make_many_calls(void)
{
    for (int i = 0; i < 20000; i++)
        getppid();
}

/* Its descriptors cannot be told apart from outside. */
static void read_undumpable(void)
{
    int noise = open("/dev/urandom", O_RDONLY);
    CHECK(!prctl(PR_SET_DUMPABLE, 0));
    for (int i = 0; i < 1000; i++) {
        for (int calls = 0; calls < 20; calls++)
            getppid();
        CHECK(read(noise, received, 1 << 16) == 1 << 16);
    }
}

/* The kernel goes on with an interrupted sleep by a call that this program never makes. */
static void sleep_in_sandbox(void)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_restart_syscall, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                 &(struct sock_fprog){COUNT_OF(filter), filter}));
    for (int way = 0; way < 4; way++) {
        struct timespec time = {0, 100000000};
        if (!fork())
            _exit(usleep(50000));
        double start = seconds_on(CLOCK_MONOTONIC);
        CHECK(way == 0   ? !nanosleep(&time, NULL)
              : way == 1 ? !nanosleep(&time, &time)
              : way == 2
                  ? !poll(NULL, 0, 100)
                  : CALL(SYS_futex, (long)&(int){0}, FUTEX_WAIT, 0, (long)&time) == -ETIMEDOUT);
        CHECK(seconds_on(CLOCK_MONOTONIC) - start >= 0.1);
    }
}

/* Some signals come just as the kernel has set the call up to be made again. */
static void receive_in_hail(void)
{
    int ends[2];
    pid_t parent = getpid();
    open_channel(LOCAL_SOCKET, ends);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_RESTART}, NULL);
    if (!fork()) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        for (unsigned i = 1; !kill(parent, draw(8) ? SIGWINCH : SIGUSR1); i++) {
            SPIN(draw(100000));
            if (i % 4)
                continue;
            CHECK(write(ends[1], sent, 100) == 100 && read(ends[1], received, 1) >= 0);
            usleep(50);
        }
        _exit(0);
    }
    for (int i = 0; i < 4000; i++) {
        for (int calls = 0; calls < 10; calls++)
            getppid();
        CHECK(CALL(SYS_recvfrom, ends[0], (long)received, 100, MSG_WAITALL) == 100);
        CHECK(write(ends[0], sent, 1) == 1);
    }
}

static void start_under_debugger(void)
{
    int status;
    make_many_calls();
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
    /*
     * If the tracer was delayed, calls go untraced for up to half a second, and then until the
     * thread's next sample. So it tries for longer than that, and makes no other call.
     */
    for (double end = seconds_on(CLOCK_MONOTONIC) + 1.5; seconds_on(CLOCK_MONOTONIC) < end;) {
        SPIN(30000000);
        ptrace(PTRACE_SEIZE, child, 0, 0);
    }
    kill(child, SIGKILL);
}

int main(int argc, char **argv)
{
    CHECK(argc >= 2);
    if (!strcmp(argv[1], "linger"))
        linger();
    else if (!strcmp(argv[1], "undumpable"))
        read_undumpable();
    else if (!strcmp(argv[1], "sandbox"))
        sleep_in_sandbox();
    else if (!strcmp(argv[1], "hail"))
        receive_in_hail();
    else if (!strcmp(argv[1], "debug"))
        start_under_debugger();
    else if (!strcmp(argv[1], "attach"))
        attach_debugger();
    else
        printf("user %u with %s\n", geteuid(), argv[argc - 1]);
    return 0;
}

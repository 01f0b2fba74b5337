/*
 * crash_dump segv|abort: works in the kernel until it is traced, and crashes. As in Breakpad, its
 * handler starts a child that attaches to each thread without libc's ptrace().
 *
 * Prints how many of its two threads the child could attach to.
 */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static _Atomic pid_t threads[2];

static void *idle(void *unused)
{
    threads[1] = gettid();
    pause();
    return unused;
}

static void dump(int number)
{
    int attached = 0;
    (void)number;
    if (fork() == 0) {
        for (int i = 0; i < 2; i++)
            attached += syscall(SYS_ptrace, PTRACE_SEIZE, threads[i], 0, 0) == 0;
        _exit(attached);
    }
    wait(&attached);
    dprintf(STDOUT_FILENO, "attached to %d\n", WEXITSTATUS(attached));
    _exit(0);
}

static int is_traced(void)
{
    char status[4096] = "";
    int fd = open("/proc/self/status", O_RDONLY);
    if (read(fd, status, sizeof status - 1) < 0)
        exit(1);
    close(fd);
    return !strstr(status, "TracerPid:\t0\n");
}

int main(int argc, char **argv)
{
    pthread_t thread;
    threads[0] = gettid();
    pthread_create(&thread, NULL, idle, NULL);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = dump}, NULL);
    sigaction(SIGABRT, &(struct sigaction){.sa_handler = dump}, NULL);
    alarm(20);
    for (int traced_turns = 0; traced_turns < 100 || !threads[1];)
        traced_turns += is_traced();
    if (argc > 1 && strcmp(argv[1], "abort") == 0)
        abort();
    return raise(SIGSEGV);
}

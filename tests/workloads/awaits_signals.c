/*
 * The main thread sleeps until each child has signalled it and ended, beside a thread that makes
 * system calls. Prints how many of the signals that other thread handled.
 */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CHILDREN = 100 };

static _Thread_local bool is_main;
static atomic_int strays, handled;
static atomic_bool is_over;

static void on_signal(int number)
{
    (void)number;
    strays += !is_main;
    handled++;
}

static void *make_calls(void *unused)
{
    while (!is_over)
        getppid();
    return unused;
}

int main(void)
{
    pthread_t thread;
    is_main = true;
    signal(SIGCHLD, on_signal);
    signal(SIGUSR1, on_signal);
    pthread_create(&thread, NULL, make_calls, NULL);
    for (int i = 0; i < CHILDREN; i++) {
        int ends[2];
        char byte;
        if (pipe(ends) != 0)
            return 1;
        if (fork() == 0) {
            close(ends[1]);
            usleep(1000);
            kill(getppid(), SIGUSR1);
            _exit((int)read(ends[0], &byte, 1));
        }
        while (handled <= 2 * i)
            usleep(5000);
        close(ends[0]);
        close(ends[1]);
        while (handled <= 2 * i + 1)
            usleep(5000);
        wait(NULL);
    }
    is_over = true;
    pthread_join(thread, NULL);
    printf("%d\n", strays);
    return 0;
}

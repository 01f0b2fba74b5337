/* Runs that end, or waits that end, in unusual ways. The end always waits for `critical`. */
#include "burn.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define CRITICAL_SECONDS 0.3

KEPT static void critical(void)
{
    BURN(CRITICAL_SECONDS);
}

KEPT static void bystander(double seconds)
{
    BURN(seconds);
}

static void ignore(int signal)
{
    (void)signal;
}

static void *work_and_exit(void *unused)
{
    (void)unused;
    critical();
    _exit(0);
}

static void *nap(void *unused)
{
    sleep(100);
    return unused;
}

static pthread_t started(void *(*function)(void *))
{
    pthread_t thread;
    pthread_create(&thread, NULL, function, NULL);
    return thread;
}

static void exit_while_main_works(void)
{
    started(work_and_exit);
    bystander(100);
}

static void exit_while_main_joins(void)
{
    started(work_and_exit);
    pthread_join(started(nap), NULL);
}

static void main_leaves_first(void)
{
    if (fork()) {
        wait(NULL);
        return;
    }
    started(work_and_exit);
    pthread_exit(NULL);
}

static void child_ends_a_sleep(void)
{
    signal(SIGCHLD, ignore);
    if (!fork())
        work_and_exit(NULL);
    sleep(100);
}

static void another_child_ends_first(void)
{
    pid_t awaited = fork();
    if (!awaited) {
        critical();
        raise(SIGSTOP);
    }
    if (!fork()) {
        bystander(CRITICAL_SECONDS / 3);
        _exit(0);
    }
    waitpid(awaited, NULL, WUNTRACED);
    kill(awaited, SIGKILL);
    waitpid(awaited, NULL, 0);
}

static void writer_forks_late(void)
{
    int ends[2];
    char byte;
    if (pipe(ends) != 0)
        abort();
    if (fork()) {
        close(ends[1]);
        _exit(read(ends[0], &byte, 1) != 1);
    }
    bystander(0.02);
    if (!fork()) {
        critical();
        _exit(write(ends[1], "", 1) != 1);
    }
    wait(NULL);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } shapes[] = {{"exit_while_main_works", exit_while_main_works},
                  {"exit_while_main_joins", exit_while_main_joins},
                  {"main_leaves_first", main_leaves_first},
                  {"child_ends_a_sleep", child_ends_a_sleep},
                  {"another_child_ends_first", another_child_ends_first},
                  {"writer_forks_late", writer_forks_late}};
    for (size_t i = 0; argc > 1 && i < sizeof shapes / sizeof *shapes; i++)
        if (strcmp(argv[1], shapes[i].name) == 0)
            shapes[i].run();
    return 0;
}

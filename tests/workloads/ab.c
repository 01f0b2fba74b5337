/* ab [SCENARIO [SECONDS]]: spends 75% of its CPU time in a() and 25% in b(), in many ways. */
#include "burn.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef B_SHARE
#define B_SHARE 0.25
#endif

static double total = 0.4;

KEPT static void a(void)
{
    BURN(0.75 * total); /* hot line */
}

KEPT static void b(void)
{
    BURN(B_SHARE * total);
}

KEPT static void odd(int depth);

KEPT static void even(int depth)
{
    if (depth == 0)
        a();
    else
        (depth % 4 ? odd : even)(depth - 1);
}

KEPT static void odd(int depth)
{
    even(depth);
}

KEPT static void large_frame(void)
{
    char unused[40 << 10];
    __asm__ volatile("" : : "r"(unused) : "memory");
    a();
}

KEPT static void huge_frame(void)
{
    char unused[500 << 10];
    __asm__ volatile("" : : "r"(unused) : "memory");
    a();
}

KEPT static void realigned(int size)
{
    _Alignas(128) char aligned[128];
    char variable[size];
    __asm__ volatile("" : : "r"(aligned), "r"(variable) : "memory");
    a();
}

KEPT static void handler(int number)
{
    (void)number;
    a(); /* NOLINT(bugprone-signal-handler): raised by this thread itself */
}

KEPT static void *thread_a(void *unused)
{
    a();
    return unused;
}

static void reach_a(const char *scenario)
{
    if (!strcmp(scenario, "recursion"))
        even(20);
    else if (!strcmp(scenario, "deep"))
        even(200);
    else if (!strcmp(scenario, "large-frame"))
        large_frame();
    else if (!strcmp(scenario, "huge-frame"))
        huge_frame();
    else if (!strcmp(scenario, "realigned"))
        realigned((int)strlen(scenario));
    else if (signal(SIGUSR1, handler) == SIG_ERR || raise(SIGUSR1) != 0)
        abort();
}

int main(int argc, char **argv)
{
    const char *scenario = argc > 1 ? argv[1] : "plain";
    total = argc > 2 ? strtod(argv[2], NULL) : total;
    if (!strcmp(scenario, "replace-self") && rename(argv[3], argv[0]) != 0)
        return 1;
    if (!strcmp(scenario, "delete-self") && unlink(argv[0]) != 0)
        return 1;
    pthread_t thread = 0;
    if (!strcmp(scenario, "threads")) {
        pthread_create(&thread, NULL, thread_a, NULL);
    } else if (!strcmp(scenario, "fork") || !strcmp(scenario, "orphan")) {
        if (fork() == 0) {
            a();
            _exit(0);
        }
    } else if (strstr("recursion deep large-frame huge-frame realigned handler", scenario)) {
        reach_a(scenario);
    } else {
        a(); /* call of a */
    }
    b();
    if (thread)
        pthread_join(thread, NULL);
    if (!strcmp(scenario, "fork"))
        wait(NULL);
    if (!strcmp(scenario, "term") || !strcmp(scenario, "kill"))
        raise(scenario[0] == 't' ? SIGTERM : SIGKILL);
    if (!strcmp(scenario, "abort"))
        abort();
    _exit(!strcmp(scenario, "_exit") ? 7 : 0);
}

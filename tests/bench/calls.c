/* calls THREADS: a fixed amount of call-heavy work beside idle threads. Prints its seconds. */
#include "../workloads/burn.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

KEPT static long fibonacci(int n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    for (long i = argc > 1 ? strtol(argv[1], NULL, 10) : 0; i > 0; i--)
        pthread_create(&thread, NULL, idle, NULL);
    double start = seconds_on(CLOCK_MONOTONIC);
    long result = fibonacci(38);
    printf("%f\n", seconds_on(CLOCK_MONOTONIC) - start);
    return result == 0;
}

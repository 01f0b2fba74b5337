/* idle THREADS SECONDS [busy]: keeps idle threads, while the main one sleeps or computes. */
#include "../workloads/burn.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static void *idle(void *unused)
{
    pause();
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    for (long i = strtol(argv[1], NULL, 10); i > 0; i--)
        if (pthread_create(&thread, NULL, idle, NULL) != 0)
            return 1;
    double end = seconds_on(CLOCK_MONOTONIC) + strtod(argv[2], NULL);
    while (seconds_on(CLOCK_MONOTONIC) < end)
        if (argc > 3)
            SPIN(400000);
        else
            sleep(1);
    return 0;
}

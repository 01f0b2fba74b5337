/*
 * paced thread|child SECONDS: a loop whose steps each end 50 us after they began, by the clock, in
 * a second thread or process. first() has 30% of a step. Prints "NAME SECONDS" for both its parts.
 */
#include "burn.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define STEP 50e-6
#define LONGEST_INTERRUPT 100e-6

static double wanted;

/* A long gap is time off the CPU, and is left out. */
static inline double spin(double length)
{
    double now = seconds_on(CLOCK_MONOTONIC), end = now + length, used = 0;
    while (now < end) {
        double last = now;
        now = seconds_on(CLOCK_MONOTONIC);
        used += now - last < LONGEST_INTERRUPT ? now - last : 0;
    }
    return used;
}

KEPT static double first(void)
{
    return spin(0.3 * STEP);
}

KEPT static double second(void)
{
    return spin(0.7 * STEP);
}

static void *loop(void *unused)
{
    double in_first = 0, in_second = 0;
    while (in_first + in_second < wanted) {
        in_first += first();
        in_second += second();
    }
    printf("first %f\nsecond %f\n", in_first, in_second);
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    if (argc != 3)
        return 2;
    wanted = strtod(argv[2], NULL);
    if (strcmp(argv[1], "thread") == 0)
        return pthread_create(&thread, NULL, loop, NULL) || pthread_join(thread, NULL);
    if (fork() == 0)
        loop(NULL);
    wait(NULL);
    return 0;
}

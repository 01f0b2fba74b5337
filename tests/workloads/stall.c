/*
 * Steady work for SECONDS, with one stall of STALL_MS after AT seconds. It prints when the stall
 * began and how long it was, in seconds from the program's start.
 *   stall SECONDS [AT STALL_MS [sleep]]
 */
#include "burn.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static volatile unsigned long sink;

static double now(void)
{
    return seconds_on(CLOCK_MONOTONIC);
}

/* In registers: the speed of a loop through memory changes in phases, which would be real bursts.
 */
#define WORK(name)                         \
    KEPT static void name(int rounds)      \
    {                                      \
        SPIN(2ul * (unsigned long)rounds); \
    }

WORK(parse)
WORK(answer)
WORK(move_entries)

KEPT static void rehash(double seconds, int sleeps)
{
    double end = now() + seconds;
    if (sleeps)
        usleep((useconds_t)(seconds * 1e6));
    while (now() < end)
        move_entries(20000);
    sink++;
}

int main(int argc, char **argv)
{
    double start = now(), length = strtod(argv[1], NULL);
    double at = argc > 3 ? strtod(argv[2], NULL) : length;
    for (unsigned seed = 1; now() - start < length;) {
        parse(rand_r(&seed) % 300000);
        answer(rand_r(&seed) % 100000);
        if (argc > 3 && now() - start >= at) {
            double begin = now();
            rehash(strtod(argv[3], NULL) / 1e3, argc > 4);
            printf("start %f\nlength %f\n", begin - start, now() - begin);
            at = 1e9;
        }
    }
    return 0;
}

/* call_rate RATE: makes so many system calls a second, and prints the percentage of time lost. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* A shorter gap is the call itself, and a longer one is another process's doing. */
enum { SHORTEST_NS = 2000, LONGEST_NS = 500000, LENGTH_NS = 500000000 };

static long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static double watch(long period_ns)
{
    long start = now_ns(), last = start, called = start, lost = 0;
    while (last - start < LENGTH_NS) {
        if (last - called >= period_ns) {
            called = last;
            getppid();
        }
        long now = now_ns();
        lost += now - last > SHORTEST_NS && now - last < LONGEST_NS ? now - last : 0;
        last = now;
    }
    return 100 * (double)lost / (double)(last - start);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    long period_ns = 1000000000 / strtol(argv[1], NULL, 10);
    watch(period_ns); /* meanwhile a recorder loads its tables */
    printf("%f\n", watch(period_ns));
    return 0;
}

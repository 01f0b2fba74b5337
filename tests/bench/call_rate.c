/* call_rate RATE: makes RATE system calls a second, and prints the percentage of time lost. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* A shorter gap is the system call itself, and a longer one is due to another process. */
enum { MIN_GAP_NS = 2000, MAX_GAP_NS = 500000, DURATION_NS = 500000000 };

static long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static double percent_lost(long period_ns)
{
    long start = now_ns(), last = start, called = start, lost = 0;
    while (last - start < DURATION_NS) {
        if (last - called >= period_ns) {
            called = last;
            getppid();
        }
        long now = now_ns();
        lost += now - last > MIN_GAP_NS && now - last < MAX_GAP_NS ? now - last : 0;
        last = now;
    }
    return 100 * (double)lost / (double)(last - start);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    long period_ns = 1000000000 / strtol(argv[1], NULL, 10);
    percent_lost(period_ns); /* warm-up, while the recorder loads its tables */
    printf("%f\n", percent_lost(period_ns));
    return 0;
}

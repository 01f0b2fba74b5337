/*
 * periodic SECONDS: follows several periods at once. For the first tenth of each period of N
 * microseconds, rare_N() is on the stack. Prints "NAME SECONDS" for each of those, and for main().
 */
#include "burn.h"

#include <stdio.h>
#include <stdlib.h>

enum { PERIODS = 4, LONGEST_INTERRUPT_NS = 100000 };
static const long periods_us[PERIODS] = {250, 1000, 4000, 10000};

static long now_ns, used_ns, rare_ns[PERIODS];

static long monotonic_ns(void)
{
    return (long)(seconds_on(CLOCK_MONOTONIC) * 1e9);
}

/* A bit for each period that is in its first tenth. */
static unsigned phases(void)
{
    unsigned bits = 0;
    for (int i = 0; i < PERIODS; i++)
        bits |= (unsigned)(now_ns % (periods_us[i] * 1000) < periods_us[i] * 100) << i;
    return bits;
}

/*
 * A long gap is time off the CPU, and is left out. Asking the CPU clock would not do: the thread
 * would lose its CPU in that system call, just after a sample, and so fall into step with them.
 */
static void spin_through_phase(void)
{
    long before = used_ns;
    unsigned bits = phases();
    while (phases() == bits) {
        long last = now_ns;
        now_ns = monotonic_ns();
        used_ns += now_ns - last < LONGEST_INTERRUPT_NS ? now_ns - last : 0;
    }
    for (int i = 0; i < PERIODS; i++)
        rare_ns[i] += bits >> i & 1 ? used_ns - before : 0;
}

static void descend(unsigned bits);

#define RARE(name)                       \
    KEPT static void name(unsigned rest) \
    {                                    \
        descend(rest);                   \
    }
RARE(rare_250)
RARE(rare_1000)
RARE(rare_4000)
RARE(rare_10000)

static void descend(unsigned bits)
{
    static void (*const rare[PERIODS])(unsigned) = {rare_250, rare_1000, rare_4000, rare_10000};
    if (bits)
        rare[__builtin_ctz(bits)](bits & (bits - 1));
    else
        spin_through_phase();
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    long wanted_ns = (long)(strtod(argv[1], NULL) * 1e9);
    for (now_ns = monotonic_ns(); used_ns < wanted_ns;)
        descend(phases());
    printf("main %f\n", (double)used_ns / 1e9);
    for (int i = 0; i < PERIODS; i++)
        printf("rare_%ld %f\n", periods_us[i], (double)rare_ns[i] / 1e9);
    return 0;
}

/* periodic MICROSECONDS SECONDS: spends the first tenth of every period in rare(). */
#include "burn.h"

#include <stdio.h>
#include <stdlib.h>

/* The time really spent, which leaves out any gap in which the thread was not running. */
static double spin_until(double end)
{
    double used = 0, last = seconds_on(CLOCK_MONOTONIC);
    while (last < end) {
        double now = seconds_on(CLOCK_MONOTONIC);
        used += now - last < 5e-6 ? now - last : 0;
        last = now;
    }
    return used;
}

KEPT static double rare(double end)
{
    return spin_until(end);
}

KEPT static double usual(double end)
{
    return spin_until(end);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    double period = strtod(argv[1], NULL) / 1e6, in_rare = 0, in_usual = 0;
    while (in_rare + in_usual < strtod(argv[2], NULL)) {
        double start = (double)(long)(seconds_on(CLOCK_MONOTONIC) / period + 1e-6) * period;
        in_rare += rare(start + period / 10);
        in_usual += usual(start + period);
    }
    printf("%f\n", 100 * in_rare / (in_rare + in_usual));
    return 0;
}

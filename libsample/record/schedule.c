#include "schedule.h"

#include <math.h>

/* About the duration of a ptrace stop: an earlier tick would find nothing running. */
#define MIN_GAP_NS (150 * NS_PER_US)
/* Each block of ticks spans exactly as many periods, so the tick count tracks elapsed time. */
enum { BLOCK_TICKS = 16 };

void schedule_draw(struct schedule *schedule, int64_t start, int64_t period, struct random *random)
{
    schedule->start = start;
    schedule->period = period;
    schedule->min_gap = MIN(MIN_GAP_NS, period / 2);
    double free_ns = (double)(period - schedule->min_gap);
    for (int block = 0; block < SCHEDULE_TICKS; block += BLOCK_TICKS) {
        double sums[BLOCK_TICKS + 1] = {0};
        for (int i = 0; i < BLOCK_TICKS; i++)
            sums[i + 1] = sums[i] - log1p(-random_fraction(random));
        for (int i = 0; i < BLOCK_TICKS; i++)
            schedule->shifts[block + i] =
                (int64_t)(free_ns * (BLOCK_TICKS * sums[i] / sums[BLOCK_TICKS] - i));
    }
}

double schedule_chance(const struct schedule *schedule, int64_t length)
{
    double period = (double)schedule->period, min_gap = (double)schedule->min_gap;
    if (length <= schedule->min_gap)
        return (double)length / period;
    return 1 - (1 - min_gap / period) * exp((min_gap - (double)length) / (period - min_gap));
}

int64_t schedule_count(const struct schedule *schedule, int64_t time)
{
    int64_t tick = (time - schedule->start) / schedule->period;
    while (schedule_time(schedule, tick) > time)
        tick--;
    while (schedule_time(schedule, tick + 1) <= time)
        tick++;
    return tick;
}

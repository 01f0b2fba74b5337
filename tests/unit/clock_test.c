#include "support.h"

#include "libsample/record/clock.h"
#include "libsample/record/perf/periods.h"

#include <math.h>

/* How far the share of samples in a tenth of a loop is from a tenth, in standard errors. */
static double deviation(int64_t period, int64_t loop, int64_t phase, int samples)
{
    int hits = 0;
    for (int i = 0; i < samples; i++)
        hits += (phase + i * period) % loop < loop / 10;
    return fabs(hits - 0.1 * samples) / sqrt(samples * 0.09);
}

Test(clock, no_drawn_period_falls_into_step_with_a_round_loop)
{
    static const uint32_t rates[] = {50, 100, 1000, 4000, 20000};
    static const int64_t loops[] = {250 * NS_PER_US, NS_PER_MS, 4 * NS_PER_MS, 10 * NS_PER_MS};
    struct random random = {1};
    cr_assert_gt(deviation(10 * NS_PER_MS, 10 * NS_PER_MS, 0, 100), 10);
    for (size_t draw = 0; draw < 1000; draw++) {
        uint32_t rate = rates[draw % COUNT_OF(rates)];
        int64_t period = choose_period(rate, &random);
        cr_assert_leq(fabs((double)period * rate / NS_PER_S - 1), 0.041);
        for (size_t i = 0; i < COUNT_OF(loops); i++)
            for (int samples = (int)MAX(rate / 10, 100u); samples < 5000; samples *= 3) {
                double off =
                    deviation(period, loops[i], (int64_t)(random_next(&random) >> 20), samples);
                cr_assert_lt(off, 1.96, "%.1f for period %" PRId64 ", loop %" PRId64 ", %d samples",
                             off, period, loops[i], samples);
            }
    }
}

/* The weight that threads with varied periods give to a stretch of their lives, for its length. */
static double weight_in(double from, double to)
{
    double weight = 0;
    for (int choice = 0; choice < PERIOD_CHOICES; choice++) {
        double period = period_factor((choice + 0.5) / PERIOD_CHOICES);
        weight += (floor(to / period) - floor(from / period)) * period / PERIOD_CHOICES;
    }
    return weight / (to - from);
}

Test(clock, varied_periods_see_all_but_the_start_of_a_thread_evenly)
{
    cr_assert_lt(weight_in(0, 1), 0.7);
    for (int half = 2; half < 40; half++)
        cr_assert_lt(fabs(weight_in(half / 2.0, half / 2.0 + 1) - 1), 0.1, "from %d halves", half);
}

#include "support.h"

#include "libsample/record/clock.h"
#include "libsample/record/perf/next_periods.h"
#include "libsample/record/perf/periods.h"
#include "libsample/record/schedule.h"

#include <math.h>

/* How far the share of samples in a tenth of a loop is from a tenth, in standard errors. */
static double deviation(int64_t period, int64_t loop, int64_t phase, int samples)
{
    int hits = 0;
    for (int i = 0; i < samples; i++)
        hits += (phase + i * period) % loop < loop / 10;
    return fabs(hits - 0.1 * samples) / sqrt(samples * 0.09);
}

Test(clock, no_chosen_period_resonates_with_a_round_loop)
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

/* The weight that varied periods give to a range of thread ages, relative to its length. */
static double weight_in(double from, double to)
{
    double weight = 0;
    for (int choice = 0; choice < PERIOD_CHOICES; choice++) {
        double period = period_factor((choice + 0.5) / PERIOD_CHOICES);
        weight += (floor(to / period) - floor(from / period)) * period / PERIOD_CHOICES;
    }
    return weight / (to - from);
}

Test(clock, varied_periods_sample_all_but_the_start_of_a_thread_evenly)
{
    cr_assert_lt(weight_in(0, 1), 0.7);
    for (int half = 2; half < 40; half++)
        cr_assert_lt(fabs(weight_in(half / 2.0, half / 2.0 + 1) - 1), 0.1, "from %d halves", half);
}

static struct schedule drawn_schedule(uint64_t seed)
{
    struct schedule schedule;
    schedule_draw(&schedule, NS_PER_S, NS_PER_MS, &(struct random){seed});
    return schedule;
}

Test(clock, tracer_ticks_keep_their_minimum_gap_and_rate)
{
    struct schedule schedule = drawn_schedule(1);
    for (int64_t tick = 0; tick < 3 * SCHEDULE_TICKS; tick++) {
        int64_t time = schedule_time(&schedule, tick), next = schedule_time(&schedule, tick + 1);
        cr_assert_geq(next - time, 149 * NS_PER_US);
        cr_assert_lt(llabs(time - NS_PER_S - tick * NS_PER_MS), 16 * NS_PER_MS);
        cr_assert_eq(schedule_count(&schedule, time), tick);
        cr_assert_eq(schedule_count(&schedule, next - 1), tick);
    }
}

Test(clock, a_thread_that_starts_at_a_tick_is_sampled_evenly)
{
    enum { SLOTS = 12, SLOT_NS = 250 * NS_PER_US, SEEDS = 20 };
    double met[SLOTS] = {0};
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct schedule schedule = drawn_schedule(seed);
        for (int64_t start = 0; start < SCHEDULE_TICKS; start++)
            for (int64_t tick = start + 1;; tick++) {
                int64_t age = schedule_time(&schedule, tick) - schedule_time(&schedule, start);
                if (age >= SLOTS * SLOT_NS)
                    break;
                met[age / SLOT_NS] += (double)NS_PER_MS / SLOT_NS / (SEEDS * SCHEDULE_TICKS);
            }
    }
    for (int slot = 1; slot < SLOTS; slot++)
        cr_assert_float_eq(met[slot], 1, 0.1, "%.2f in slot %d", met[slot], slot);
}

Test(clock, a_software_event_sample_weighs_the_events_since_the_previous_one)
{
    const struct {
        uint64_t counter;
        int64_t carried, weight;
    } samples[] = {{7, 1, 1}, {7, 10, 1}, {8, 1, 1}, {7, 900, 10}, {8, 50, 1}, {7, 20000, 900}};
    struct next_periods periods = {0};
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        struct sample_event sample = {.weight = samples[i].carried, .counter = samples[i].counter};
        next_periods_weigh(&periods, &sample);
        cr_assert_eq(sample.weight, samples[i].weight, "sample %zu", i);
    }
    cr_assert_eq(periods.sum, 20000 + 50);
    int_map_free(&periods.by_counter);
}

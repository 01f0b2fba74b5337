/*
 * Seeded weeks of a simulated service, at an interval a minute. SAMPLE_TRIALS sets the trial count.
 *
 * It keeps about one core busy, sampled at 100 Hz. Its load has a daily cycle of +/- 45% with a
 * second harmonic, correlated noise, and rare spikes. Each function has noise of its own, and one
 * is a fixed cost, whose share follows the cycle.
 */
#include "draws.h"

#include "libsample/analysis/history/changes.h"
#include "libsample/analysis/history/ramps.h"
#include "tests/unit/support.h"

#include <stdio.h>

enum { LEAVES = 24, CALLERS = 3, FUNCTIONS = LEAVES + CALLERS, FIXED_LEAF = 5 };
enum { DAY = 1440, WEEK = 7 * DAY, SAMPLES = 6000, ALL_LEAVES = -1 };
#define MINUTE_NS (60 * NS_PER_S)

struct service {
    size_t minutes;
    double load_noise, correlation;
    size_t change_at; /* 0 for none */
    int leaf;         /* that gains `step` of the total then, or ALL_LEAVES */
    double step;
};

static double draw_normal(struct random *random)
{
    return sqrt(-2 * log(1 - random_fraction(random))) * cos(2 * M_PI * random_fraction(random));
}

static void add_minute(struct cost_history *history, const double costs[LEAVES], size_t minute,
                       struct random *random)
{
    struct history_entry entries[FUNCTIONS] = {0};
    struct slice slice = {(int64_t)(minute + 1) * MINUTE_NS, (int64_t)(minute + 2) * MINUTE_NS,
                          .entry_count = FUNCTIONS};
    for (uint32_t id = 0; id < FUNCTIONS; id++)
        entries[id].function = id;
    for (int leaf = 0; leaf < LEAVES; leaf++) {
        double mean = SAMPLES * costs[leaf],
               count = fmax(round(mean + sqrt(mean) * draw_normal(random)), 0);
        entries[leaf].costs[SELF_COST] = entries[leaf].costs[INCLUSIVE_COST] = (float)count;
        entries[LEAVES + leaf % CALLERS].costs[INCLUSIVE_COST] += (float)count;
        slice.samples = slice.total += count;
    }
    slice.entries = arena_copy(&history->arena, entries, sizeof entries);
    assert_ok(vec_push(&history->slices, slice));
}

static void simulate(struct service service, struct random *random, history_change_vec *changes)
{
    SCOPED(cost_history_free) struct cost_history history = {0};
    SCOPED(bins_free) struct bins bins = {0};
    double phase = 2 * M_PI * random_fraction(random), noise = 0, harmonic = 0;
    for (int id = 0; id < FUNCTIONS; id++)
        assert_ok(vec_push(&history.functions,
                           (struct row){.name = arena_printf(&history.arena, "f%d", id)}));
    for (int leaf = 0; leaf < LEAVES; leaf++)
        harmonic += 1.0 / (leaf + 1);
    for (size_t minute = 0; minute < service.minutes; minute++) {
        double angle = phase + 2 * M_PI * (double)minute / DAY, costs[LEAVES];
        noise = service.correlation * noise +
                sqrt(1 - pow(service.correlation, 2)) * service.load_noise * draw_normal(random);
        double load = (1 + 0.45 * sin(angle) + 0.1 * sin(2 * angle)) * exp(noise),
               step = service.change_at && minute >= service.change_at ? service.step : 0;
        for (int leaf = 0; leaf < LEAVES; leaf++) {
            double share = 1 / harmonic / (leaf + 1);
            share += service.leaf == ALL_LEAVES ? step * share : leaf == service.leaf ? step : 0;
            costs[leaf] = share * (leaf == FIXED_LEAF ? 1 : load) * exp(0.03 * draw_normal(random));
        }
        if (draw_chance(random, 0.005))
            costs[draw_between(random, 0, LEAVES - 1)] += random_fraction(random);
        add_minute(&history, costs, minute, random);
    }
    assert_ok(bins_build(&history, &bins));
    assert_ok(history_changes_find(&history, &bins, NULL, changes));
}

static long trial_count(long by_default)
{
    const char *requested = getenv("SAMPLE_TRIALS");
    return requested ? strtol(requested, NULL, 10) : by_default;
}

static const struct service NOISES[] = {{.load_noise = 0.02},
                                        {.load_noise = 0.05, .correlation = 0.7}};

Test(history, a_steady_service_rarely_has_a_change)
{
    struct random random = {1};
    static const size_t lengths[] = {60, DAY, WEEK};
    long trials = trial_count(7), all_alarms = 0, all_trials = 0;
    for (size_t i = 0; i < COUNT_OF(NOISES) * COUNT_OF(lengths); i++) {
        struct service service = NOISES[i % COUNT_OF(NOISES)];
        long alarms = 0;
        service.minutes = lengths[i / COUNT_OF(NOISES)];
        for (long trial = 0; trial < trials; trial++, all_trials++) {
            SCOPED(history_changes_free) history_change_vec changes = {0};
            simulate(service, &random, &changes);
            alarms += changes.count > 0;
        }
        cr_log_info("load noise %.2f, %zu minutes: a false change in %ld of %ld",
                    service.load_noise, service.minutes, alarms, trials);
        all_alarms += alarms;
    }
    cr_assert_leq(all_alarms, all_trials / 20);
}

/* The percentage of trials whose step was placed within two intervals, and put down to its cause.
 */
static double rate_of_success(struct service service, const char *what)
{
    struct random random = {2};
    long trials = trial_count(10), placed = 0, explained = 0;
    service.minutes = service.minutes ?: WEEK;
    int64_t margin = (int64_t)MIN(service.minutes / 4, 300u);
    for (long trial = 0; trial < trials; trial++) {
        SCOPED(history_changes_free) history_change_vec changes = {0};
        service.change_at =
            (size_t)draw_between(&random, margin, (int64_t)service.minutes - margin);
        if (service.leaf != ALL_LEAVES)
            while ((service.leaf = (int)draw_between(&random, 0, LEAVES - 1)) == FIXED_LEAF)
                continue;
        simulate(service, &random, &changes);
        vec_each (change, &changes) {
            if (labs((long)change->at - (long)service.change_at) > 2)
                continue;
            placed++;
            explained += service.leaf == ALL_LEAVES
                             ? change->verdict == TOTAL_BY_LOAD && !change->functions.count
                             : change->verdict == TOTAL_EXPLAINED && change->functions.count &&
                                   change->functions.items[0].function == (uint32_t)service.leaf;
        }
    }
    cr_log_info("%s of %.0f%%, load noise %.2f: %ld of %ld placed, %ld explained", what,
                100 * service.step, service.load_noise, placed, trials, explained);
    return 100.0 * (double)explained / (double)trials;
}

Test(history, a_function_that_gains_a_twentieth_of_the_total_is_placed_and_named)
{
    for (size_t i = 0; i < COUNT_OF(NOISES); i++) {
        struct service service = NOISES[i];
        service.step = 0.05;
        cr_assert_geq(rate_of_success(service, "a function's step"), 90);
        service.minutes = 60;
        cr_assert_geq(rate_of_success(service, "in an hour, a function's step"), 90);
    }
}

/* The total has no share to steady it, so a step must be twice the noise to be placed that well. */
Test(history, a_step_of_load_is_placed_and_blames_no_function)
{
    struct service service = {.load_noise = 0.01, .leaf = ALL_LEAVES, .step = 0.05};
    cr_assert_geq(rate_of_success(service, "a step of load"), 90);
    for (size_t i = 0; getenv("SAMPLE_TRIALS") && i < COUNT_OF(NOISES); i++) {
        service.load_noise = NOISES[i].load_noise;
        service.correlation = NOISES[i].correlation;
        rate_of_success(service, "a step of load");
    }
    service = NOISES[1];
    service.leaf = ALL_LEAVES;
    service.step = 0.4;
    cr_assert_geq(rate_of_success(service, "a step of load"), 90);
}

enum shape { LEVEL, START_UP, SAWTOOTH, CYCLE, LEAK, LEAK_UNDER_SAWTOOTH };

/* In MiB. Every process starts up, and a leak begins at the minute 6,000. */
static double size_at(enum shape shape, double minute)
{
    bool has_teeth = shape == SAWTOOTH || shape == LEAK_UNDER_SAWTOOTH;
    return 200 * fmin(minute / (shape == START_UP ? 600 : 5), 1) +
           (has_teeth ? fmod(minute, 37) : 0) +
           (shape == CYCLE ? 60 * sin(2 * M_PI * minute / DAY) + 60 : 0) +
           (shape >= LEAK ? fmax(minute - 6000, 0) / 20 : 0);
}

Test(history, memory_grows_only_where_it_leaks)
{
    struct random random = {3};
    for (enum shape shape = LEVEL; shape <= LEAK_UNDER_SAWTOOTH; shape++) {
        struct process_memory process = {0};
        SCOPED_MEMORY ramp_vec ramps = {0};
        for (int64_t minute = 0; minute < WEEK; minute++)
            assert_ok(
                vec_push(&process.readings,
                         (struct memory_reading){minute * MINUTE_NS / NS_PER_US,
                                                 llround(0x1p20 * (size_at(shape, (double)minute) +
                                                                   fabs(draw_normal(&random))))}));
        assert_ok(ramps_find(&process, 0, INT64_MAX, &ramps));
        size_t leaks = 0;
        vec_each (ramp, &ramps) {
            if (may_be_start_up(ramp))
                continue;
            leaks++;
            cr_assert(ramp->goes_on && !ramp->began_earlier);
            cr_assert_float_eq((double)(ramp->start_us * NS_PER_US) / MINUTE_NS, 6000, 120);
        }
        cr_assert_eq(leaks, shape >= LEAK, "shape %d has %zu", shape, leaks);
        cr_assert(shape != START_UP || ramps.count == 1);
        vec_free(&process.readings);
    }
}

/* Checks the heap metrics against the exact allocations of the program. */
#include "checks.h"

#include "libsample/profile/conventions.h"

enum { SEEDS = 6, RECORDINGS = 200, RATE = 1 << 19, MAX_BLOCK_SIZE = 1 << 18 };

static struct scenario heap_scenario(uint64_t seed, uint64_t rate)
{
    struct scenario scenario = scenario_of(SHAPE_HEAP, seed % RECORDER_KINDS, 2, seed);
    scenario.recipe.step_ns = 100 * NS_PER_US;
    scenario.recipe.phase_ns = 100 * NS_PER_MS;
    scenario.setup.heap_rate = rate;
    return scenario;
}

Test(heap, rate_1_is_exact)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        SCOPED_TRIAL trial;
        trial_run(&trial, heap_scenario(seed, 1));
        struct reported allocated = reported_metric(trial.profile, METRIC_ALLOC_SPACE),
                        objects = reported_metric(trial.profile, METRIC_ALLOC_OBJECTS),
                        in_use = reported_metric(trial.profile, METRIC_INUSE_SPACE),
                        peak = reported_metric(trial.profile, METRIC_PEAK_SPACE);
        for (size_t function = 0; function < FUNCTION_COUNT; function++) {
            const struct amounts *truth = &trial.truth.by_function[function];
            expect_equal(trial, "allocated", allocated.by_function[function], truth->allocated);
            expect_equal(trial, "objects", objects.by_function[function], truth->allocations);
            expect_equal(trial, "in use", in_use.by_function[function], truth->in_use);
            expect_equal(trial, "at the peak", peak.by_function[function], truth->at_peak);
        }
        expect_equal(trial, "released", reported_metric(trial.profile, METRIC_RELEASED_SPACE).total,
                     trial.truth.total.allocated);
    }
}

static void expect_unbiased(uint8_t downsampling)
{
    SCOPED_TRIAL trial;
    struct scenario scenario = heap_scenario(0, RATE >> downsampling);
    scenario.setup.downsampling = downsampling;
    trial_run(&trial, scenario);
    const struct amounts *truth = &trial.truth.total;
    struct {
        const char *metric;
        int64_t truth, sum;
    } sums[] = {{METRIC_ALLOC_SPACE, truth->allocated},
                {METRIC_INUSE_SPACE, truth->in_use},
                {METRIC_PEAK_SPACE, truth->at_peak}};
    for (; scenario.setup.seed < RECORDINGS; scenario.setup.seed++) {
        trial_record(&trial, scenario.setup);
        for (size_t i = 0; i < COUNT_OF(sums); i++)
            sums[i].sum += reported_metric(trial.profile, sums[i].metric).total;
    }
    for (size_t i = 0; i < COUNT_OF(sums) - !!downsampling; i++)
        expect_near(
            trial, sums[i].metric, sums[i].sum / RECORDINGS, sums[i].truth,
            sampling_error(RECORDINGS * sums[i].truth, RATE + (MAX_BLOCK_SIZE << downsampling)) /
                RECORDINGS);
}

Test(heap, samples_are_unbiased)
{
    expect_unbiased(0);
}

/* The peak is not checked, because it omits the youngest blocks. */
Test(heap, downsampling_is_unbiased)
{
    expect_unbiased(2);
}

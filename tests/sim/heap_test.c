/* The heap's metrics, against each block that the program allocated. */
#include "checks.h"

#include "libsample/profile/conventions.h"

enum { SEEDS = 6, RECORDINGS = 200, RATE = 1 << 19, LARGEST_BLOCK = 1 << 18 };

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
        struct seen allocated = seen_in(trial.profile, METRIC_ALLOC_SPACE),
                    objects = seen_in(trial.profile, METRIC_ALLOC_OBJECTS),
                    in_use = seen_in(trial.profile, METRIC_INUSE_SPACE),
                    peak = seen_in(trial.profile, METRIC_PEAK_SPACE);
        for (size_t function = 0; function < FUNCTION_COUNT; function++) {
            const struct amounts *truth = &trial.truth.of[function];
            expect_equal(trial, "allocated", allocated.of[function], truth->allocated);
            expect_equal(trial, "objects", objects.of[function], truth->allocations);
            expect_equal(trial, "in use", in_use.of[function], truth->in_use);
            expect_equal(trial, "at the peak", peak.of[function], truth->at_peak);
        }
        expect_equal(trial, "released", seen_in(trial.profile, METRIC_RELEASED_SPACE).total,
                     trial.truth.total.allocated);
    }
}

static void expect_unbiased(uint8_t thinning)
{
    SCOPED_TRIAL trial;
    struct scenario scenario = heap_scenario(0, RATE >> thinning);
    scenario.setup.thinning = thinning;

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
            sums[i].sum += seen_in(trial.profile, sums[i].metric).total;
    }
    for (size_t i = 0; i < COUNT_OF(sums) - !!thinning; i++)
        expect_near(trial, sums[i].metric, sums[i].sum / RECORDINGS, sums[i].truth,
                    sampling_error(RECORDINGS * sums[i].truth, RATE + (LARGEST_BLOCK << thinning)) /
                        RECORDINGS);
}

Test(heap, samples_are_unbiased)
{
    expect_unbiased(0);
}

/* But for the peak, which the youngest blocks are missing from. */
Test(heap, thinned_samples_are_unbiased)
{
    expect_unbiased(2);
}

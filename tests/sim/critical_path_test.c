/* Checks `elapsed` against the true chain of wake-ups, on more CPUs than a live test has. */
#include "checks.h"

#include "libsample/profile/conventions.h"

#include <criterion/parameterized.h>

enum { SEEDS = 4, MAX_PERCENT = 3 };

struct conditions {
    enum shape shape;
    uint32_t cpus;
};

/* The time charged to functions in excess of their true time on the critical path. */
static int64_t misattributed(const struct truth *truth, const struct reported *elapsed)
{
    int64_t excess = 0;
    for (size_t function = 0; function < FUNCTION_COUNT; function++)
        excess += MAX(elapsed->by_function[function] - truth->by_function[function].on_path, 0);
    return excess;
}

ParameterizedTestParameters(critical_path, is_found_among_bystanders_by_each_recorder)
{
    static struct conditions list[2 * SHAPE_COUNT];
    size_t count = 0;
    for (enum shape shape = SHAPE_SERIAL; shape < SHAPE_HEAP; shape++)
        for (uint32_t cpus = 8; cpus <= 64; cpus *= 8)
            list[count++] = (struct conditions){shape, cpus};
    return cr_make_param_array(struct conditions, list, count);
}

ParameterizedTest(const struct conditions *given, critical_path,
                  is_found_among_bystanders_by_each_recorder)
{
    for (enum recorder_kind recorder = 0; recorder < RECORDER_KINDS; recorder++) {
        int64_t all = 0, wrong = 0, bracketed = 0;
        for (uint64_t seed = 0; seed < SEEDS; seed++) {
            SCOPED_TRIAL trial;
            struct scenario scenario = scenario_of(given->shape, recorder, given->cpus, seed);
            scenario.recipe.width = given->cpus * 3 / 8;
            scenario.recipe.bystanders = (int)scenario.recipe.width;
            scenario.recipe.step_ns = 5 * NS_PER_MS;
            scenario.recipe.phase_ns = 600 * NS_PER_MS;
            trial_run(&trial, scenario);
            struct reported elapsed = reported_metric(trial.profile, METRIC_ELAPSED);
            all += elapsed.total;
            wrong += misattributed(&trial.truth, &elapsed);
            bracketed += elapsed.bracketed - (recorder == PERF_AS_USER ? elapsed.in_kernel : 0);
        }
        cr_expect(100 * wrong <= MAX_PERCENT * all && 100 * bracketed <= MAX_PERCENT * all,
                  "%s, %u CPUs, recorder %d: %.1f%% is misattributed, and %.1f%% bracketed",
                  shape_names[given->shape], given->cpus, recorder,
                  100.0 * (double)wrong / (double)all, 100.0 * (double)bracketed / (double)all);
    }
}

Test(critical_path, only_inferred_wakers_are_labelled_guessed)
{
    for (enum recorder_kind recorder = 0; recorder < RECORDER_KINDS; recorder++) {
        SCOPED_TRIAL trial;
        struct scenario scenario = scenario_of(SHAPE_HAND_OFF, recorder, 8, 1);
        scenario.recipe.bystanders = 3;
        trial_run(&trial, scenario);
        int64_t guessed =
            reported_where(trial.profile, METRIC_ELAPSED, LABEL_PATH, PATH_GUESSED).total;
        int64_t all = trial.truth.elapsed;
        expect_between(trial, "guessed", guessed, recorder == PERF_AS_ROOT ? 0 : all * 3 / 4,
                       recorder == PERF_AS_ROOT ? 0 : all);
    }
}

Test(critical_path, intervals_before_the_exit_are_labelled_shared)
{
    SCOPED_TRIAL trial;
    struct scenario scenario = scenario_of(SHAPE_POOL, PERF_AS_USER, 8, 1);
    scenario.setup.every_ns = 50 * NS_PER_MS;
    trial_run(&trial, scenario);
    expect_equal(trial, "shared",
                 reported_where(trial.profile, METRIC_ELAPSED, LABEL_PATH, PATH_SHARED).total,
                 trial.truth.elapsed / scenario.setup.every_ns * scenario.setup.every_ns);
}

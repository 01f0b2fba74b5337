/* The metric `elapsed`, against the true chain of wake-ups, on more CPUs than a test can have. */
#include "checks.h"

#include "libsample/profile/conventions.h"

#include <criterion/parameterized.h>

enum { SEEDS = 4, MOST_PERCENT = 3 };

struct conditions {
    enum shape shape;
    uint32_t cpus;
};

/* What functions have beyond their time on the path. All else is right, or in brackets. */
static int64_t misplaced(const struct truth *truth, const struct seen *elapsed)
{
    int64_t excess = 0;
    for (size_t function = 0; function < FUNCTION_COUNT; function++)
        excess += MAX(elapsed->of[function] - truth->of[function].on_path, 0);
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
        int64_t all = 0, wrong = 0, unseen = 0;
        for (uint64_t seed = 0; seed < SEEDS; seed++) {
            SCOPED_TRIAL trial;
            struct scenario scenario = scenario_of(given->shape, recorder, given->cpus, seed);
            scenario.recipe.width = given->cpus * 3 / 8;
            scenario.recipe.bystanders = (int)scenario.recipe.width;
            scenario.recipe.step_ns = 5 * NS_PER_MS;
            scenario.recipe.phase_ns = 600 * NS_PER_MS;
            trial_run(&trial, scenario);
            struct seen elapsed = seen_in(trial.profile, METRIC_ELAPSED);
            all += elapsed.total;
            wrong += misplaced(&trial.truth, &elapsed);
            unseen += elapsed.in_brackets - (recorder == PERF_AS_USER ? elapsed.in_kernel : 0);
        }
        cr_expect(100 * wrong <= MOST_PERCENT * all && 100 * unseen <= MOST_PERCENT * all,
                  "%s, %u CPUs, recorder %d: %.1f%% is misplaced, and %.1f%% unseen",
                  shape_names[given->shape], given->cpus, recorder,
                  100.0 * (double)wrong / (double)all, 100.0 * (double)unseen / (double)all);
    }
}

Test(critical_path, only_an_inferred_waker_is_a_guess)
{
    for (enum recorder_kind recorder = 0; recorder < RECORDER_KINDS; recorder++) {
        SCOPED_TRIAL trial;
        struct scenario scenario = scenario_of(SHAPE_HAND_OFF, recorder, 8, 1);
        scenario.recipe.bystanders = 3;
        trial_run(&trial, scenario);
        int64_t guessed = seen_with(trial.profile, METRIC_ELAPSED, LABEL_PATH, PATH_GUESSED).total,
                all = trial.truth.elapsed;
        expect_between(trial, "guessed", guessed, recorder == PERF_AS_ROOT ? 0 : all * 3 / 4,
                       recorder == PERF_AS_ROOT ? 0 : all);
    }
}

Test(critical_path, an_interval_has_no_end_to_wait_for_and_shares_its_time)
{
    SCOPED_TRIAL trial;
    struct scenario scenario = scenario_of(SHAPE_POOL, PERF_AS_USER, 8, 1);
    scenario.setup.every_ns = 50 * NS_PER_MS;
    trial_run(&trial, scenario);
    expect_equal(trial, "shared",
                 seen_with(trial.profile, METRIC_ELAPSED, LABEL_PATH, PATH_SHARED).total,
                 trial.truth.elapsed / scenario.setup.every_ns * scenario.setup.every_ns);
}

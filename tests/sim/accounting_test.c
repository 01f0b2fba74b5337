/* No function is charged time that it did not use, and unsampled time has the right cause. */
#include "checks.h"

#include <criterion/parameterized.h>
#include <math.h>

enum { BATCHES = 4, SEEDS_PER_BATCH = 40, SEEDS = 8 };

static int64_t error_of(int64_t truth)
{
    return sampling_error(truth, MAX_SAMPLE_WEIGHT_NS);
}

static void expect_correct_or_bracketed(const struct trial *trial, const char *metric)
{
    struct reported reported = reported_metric(trial->profile, metric);
    bool is_cpu = equal(metric, "cpu");
    expect_equal(*trial, "minimum value", reported.min_value, 0);
    expect_equal(*trial, "unnamed", reported.unnamed, 0);
    for (size_t function = 0; function < FUNCTION_COUNT; function++) {
        const struct amounts *truth = &trial->truth.by_function[function];
        int64_t min = is_cpu ? truth->cpu : truth->wall, max = is_cpu ? min + truth->stolen : min;
        expect_between(*trial, metric, reported.by_function[function],
                       min - error_of(min) - reported.bracketed, max ? max + error_of(max) : 0);
    }
}

static void expect_true_totals(const struct trial *trial)
{
    const struct setup *setup = &trial->scenario.setup;
    const struct amounts *truth = &trial->truth.total;
    /* The perf engine's samples are not scaled down to the kernel's count. */
    int64_t excess = setup->engine == ENGINE_PERF ? truth->stolen + error_of(truth->cpu) : 0;
    expect_between(*trial, "all cpu", reported_metric(trial->profile, "cpu").total, truth->cpu,
                   truth->cpu + excess);
    if (!setup->wall)
        return;
    expect_equal(*trial, "all elapsed", reported_metric(trial->profile, "elapsed").total,
                 trial->truth.elapsed);
    /* A sample that straddles the end of an interval may be charged beyond that end. */
    int64_t overshoot = setup->every_ns ? trial->truth.elapsed / setup->every_ns * NS_PER_MS : 0;
    /* If task records are lost, the start and exit times of threads are unknown. */
    if (setup->loss != LOSS_OF_TASKS)
        expect_between(*trial, "all wall", reported_metric(trial->profile, "wall").total,
                       truth->wall, truth->wall + overshoot);
}

ParameterizedTestParameters(accounting, time_is_attributed_correctly_or_bracketed)
{
    static int batches[BATCHES] = {0, 1, 2, 3};
    return cr_make_param_array(int, batches, BATCHES);
}

ParameterizedTest(const int *batch, accounting, time_is_attributed_correctly_or_bracketed)
{
    for (int i = 0; i < SEEDS_PER_BATCH; i++) {
        SCOPED_TRIAL trial;
        trial_run(&trial, scenario_draw(*batch * SEEDS_PER_BATCH + i));
        expect_true_totals(&trial);
        expect_correct_or_bracketed(&trial, "cpu");
        if (trial.scenario.setup.wall)
            expect_correct_or_bracketed(&trial, "wall");
    }
}

/* Long steps on a quiet machine, so almost no time belongs in bracketed frames. */
Test(accounting, long_steps_are_almost_fully_attributed)
{
    for (enum shape shape = SHAPE_SERIAL; shape <= SHAPE_HEAP; shape++)
        for (enum recorder_kind recorder = 0; recorder < RECORDER_KINDS; recorder++) {
            SCOPED_TRIAL trial;
            struct scenario scenario = scenario_of(shape, recorder, 4, shape);
            scenario.recipe.width = 3;
            scenario.recipe.step_ns = 20 * NS_PER_MS;
            scenario.recipe.phase_ns = 2 * NS_PER_S;
            trial_run(&trial, scenario);
            struct reported cpu = reported_metric(trial.profile, "cpu"),
                            wall = reported_metric(trial.profile, "wall");
            int64_t hidden = recorder == PERF_AS_USER ? cpu.in_kernel : 0;
            expect_between(trial, "cpu in brackets", cpu.bracketed - hidden, 0, cpu.total / 25);
            expect_between(trial, "wall in brackets", wall.bracketed - hidden, 0, wall.total / 25);
        }
}

/* The mean of this many recordings would reveal a bias of 0.5%. */
Test(accounting, cpu_time_and_short_waits_are_estimated_without_bias)
{
    enum { RECORDINGS = 100, MAJOR = 2, MINOR = 3, SLEEPER = 5 };
    for (enum recorder_kind recorder = PERF_AS_ROOT; recorder <= PTRACE; recorder++) {
        SCOPED_TRIAL trial;
        struct scenario scenario = scenario_of(SHAPE_SERIAL, recorder, 1, 1);
        scenario.recipe.step_ns = 400 * NS_PER_US;
        scenario.recipe.phase_ns = 2 * NS_PER_S;
        trial_run(&trial, scenario);
        int64_t sums[FUNCTION_COUNT] = {0};
        for (; scenario.setup.seed <= RECORDINGS; scenario.setup.seed++) {
            trial_record(&trial, scenario.setup);
            struct reported wall = reported_metric(trial.profile, "wall");
            for (size_t function = 0; function < FUNCTION_COUNT; function++)
                sums[function] += wall.by_function[function];
        }
        const struct amounts *truth = trial.truth.by_function;
        const int64_t times[] = {[MAJOR] = truth[MAJOR].cpu,
                                 [MINOR] = truth[MINOR].cpu,
                                 [SLEEPER] = truth[SLEEPER].blocked};
        for (size_t function = MAJOR; function <= SLEEPER; function++) {
            int64_t error = sampling_error(RECORDINGS * times[function], NS_PER_MS) / RECORDINGS;
            if (times[function])
                expect_between(trial, "the mean", sums[function] / RECORDINGS,
                               times[function] - error, truth[function].wall + error);
        }
    }
}

Test(accounting, switch_records_give_a_long_wait_its_exact_length)
{
    enum { SLEEPER = 5 };
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        SCOPED_TRIAL trial;
        struct scenario scenario = scenario_of(SHAPE_SERIAL, PERF_AS_USER, 2, seed);
        scenario.recipe.step_ns = 4 * NS_PER_MS;
        trial_run(&trial, scenario);
        const struct amounts *truth = &trial.truth.by_function[SLEEPER];
        expect_equal(trial, "asleep", reported_metric(trial.profile, "wall").by_function[SLEEPER],
                     truth->blocked + truth->runnable);
    }
}

Test(accounting, runnable_time_is_separate_from_sleep_and_mostly_attributed)
{
    for (enum recorder_kind recorder = 0; recorder < RECORDER_KINDS; recorder++) {
        SCOPED_TRIAL trial;
        struct scenario scenario = scenario_of(SHAPE_SERIAL, recorder, 2, 1);
        scenario.recipe.step_ns = 30 * NS_PER_MS;
        scenario.recipe.phase_ns = 5 * NS_PER_S;
        scenario.machine.rivals = 4;
        trial_run(&trial, scenario);
        const struct amounts *truth = &trial.truth.total;
        struct reported runnable = reported_where(trial.profile, "wall", "state", "runnable");
        expect_near(trial, "runnable", runnable.total, truth->runnable, truth->runnable / 50);
        expect_near(trial, "asleep",
                    reported_where(trial.profile, "wall", "state", "sleeping").total,
                    truth->blocked, truth->runnable / 50);
        expect_between(trial, "unattributed", runnable.bracketed, 0, runnable.total / 3);
        expect_equal(trial, "preempted", runnable.bracketed,
                     runnable.by_cause[UNSAMPLED_PREEMPTED]);
    }
}

Test(accounting, kernel_time_has_stacks_for_root_and_is_bracketed_for_others)
{
    enum { CALL = 4 };
    for (enum recorder_kind recorder = PERF_AS_USER; recorder <= PERF_AS_ROOT; recorder++) {
        SCOPED_TRIAL trial;
        struct scenario scenario = scenario_of(SHAPE_SERIAL, recorder, 2, 1);
        scenario.recipe.phase_ns = 20 * NS_PER_S;
        trial_run(&trial, scenario);
        struct reported cpu = reported_metric(trial.profile, "cpu");
        int64_t truth = trial.truth.total.in_kernel;
        expect_near(trial, "in the kernel", cpu.in_kernel, truth, sampling_error(truth, NS_PER_MS));
        expect_equal(trial, "under its caller", cpu.by_function[CALL] > 0,
                     recorder == PERF_AS_ROOT);
    }
}

Test(accounting, threads_too_short_to_sample_have_the_cause_short_lived)
{
    SCOPED_TRIAL trial;
    struct scenario scenario = scenario_of(SHAPE_THREADS, PERF_AS_ROOT, 4, 1);
    scenario.recipe.step_ns = 20 * NS_PER_US;
    trial_run(&trial, scenario);
    struct reported cpu = reported_metric(trial.profile, "cpu");
    expect_between(trial, "short-lived", cpu.by_cause[UNSAMPLED_SHORT_LIVED], cpu.total * 3 / 4,
                   cpu.total);
    expect_equal(trial, "no other cause", cpu.by_cause[UNSAMPLED_SHORT_LIVED], cpu.bracketed);
}

Test(accounting, lost_records_have_the_cause_lost)
{
    for (enum loss loss = LOSS_OF_SAMPLES; loss < LOSS_COUNT; loss++) {
        SCOPED_TRIAL trial;
        struct scenario scenario = scenario_of(SHAPE_HAND_OFF, PERF_AS_ROOT, 2, loss);
        scenario.recipe.step_ns = 5 * NS_PER_MS;
        scenario.recipe.phase_ns = 10 * NS_PER_S;
        scenario.setup.loss = loss;
        trial_run(&trial, scenario);
        struct reported reported =
            reported_metric(trial.profile, loss == LOSS_OF_SWITCHES ? "wall" : "cpu");
        expect_between(trial, "in brackets", reported.bracketed, reported.total / 20,
                       reported.total / 4);
        expect_between(trial, "lost", reported.by_cause[UNSAMPLED_LOST],
                       reported.bracketed * 9 / 10, reported.bracketed);
    }
}

Test(accounting, ticks_missed_under_load_have_the_cause_busy)
{
    SCOPED_TRIAL trial;
    struct scenario scenario = scenario_of(SHAPE_HAND_OFF, PTRACE, 2, 1);
    scenario.recipe.phase_ns = 10 * NS_PER_S;
    scenario.machine.rivals = 2;
    trial_run(&trial, scenario);
    struct reported cpu = reported_metric(trial.profile, "cpu");
    expect_between(trial, "busy", cpu.by_cause[UNSAMPLED_BUSY], cpu.total / 10, cpu.total / 5);
    expect_equal(trial, "no other cause", cpu.by_cause[UNSAMPLED_BUSY], cpu.bracketed);
}

Test(accounting, checkpoints_and_intervals_neither_lose_nor_double_time)
{
    for (uint64_t seed = 0; seed < (uint64_t)4 * SEEDS; seed++) {
        SCOPED_TRIAL trial;
        struct scenario scenario = scenario_draw(seed);
        scenario.setup.wall = true;
        scenario.setup.loss = LOSS_NONE;
        *(seed % 2 ? &scenario.setup.every_ns : &scenario.setup.checkpoint_ns) = 137 * NS_PER_MS;
        trial_run(&trial, scenario);
        expect_true_totals(&trial);
        expect_correct_or_bracketed(&trial, "cpu");
        expect_correct_or_bracketed(&trial, "wall");
    }
}

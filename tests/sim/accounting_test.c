/* No function gets time that it did not take, and what was not seen has its true cause. */
#include "checks.h"

#include <criterion/parameterized.h>
#include <math.h>

enum { BATCHES = 4, SEEDS_PER_BATCH = 40, SEEDS = 8 };

static int64_t error_of(int64_t truth)
{
    return sampling_error(truth, HEAVIEST_SAMPLE_NS);
}

static void expect_right_or_in_brackets(const struct trial *trial, const char *metric)
{
    struct seen seen = seen_in(trial->profile, metric);
    bool is_cpu = equal(metric, "cpu");
    expect_equal(*trial, "the least value", seen.least_value, 0);
    expect_equal(*trial, "unnamed", seen.unnamed, 0);
    for (size_t function = 0; function < FUNCTION_COUNT; function++) {
        const struct amounts *truth = &trial->truth.of[function];
        int64_t least = is_cpu ? truth->cpu : truth->wall,
                most = is_cpu ? least + truth->stolen : least;
        expect_between(*trial, metric, seen.of[function],
                       least - error_of(least) - seen.in_brackets,
                       most ? most + error_of(most) : 0);
    }
}

static void expect_true_totals(const struct trial *trial)
{
    const struct setup *setup = &trial->scenario.setup;
    const struct amounts *truth = &trial->truth.total;
    /* The perf engine's samples are not scaled down to the kernel's count. */
    int64_t excess = setup->engine == ENGINE_PERF ? truth->stolen + error_of(truth->cpu) : 0;
    expect_between(*trial, "all cpu", seen_in(trial->profile, "cpu").total, truth->cpu,
                   truth->cpu + excess);
    if (!setup->wall)
        return;
    expect_equal(*trial, "all elapsed", seen_in(trial->profile, "elapsed").total,
                 trial->truth.elapsed);
    /* A sample that straddles the end of an interval may overdraw it. */
    int64_t overdraft = setup->every_ns ? trial->truth.elapsed / setup->every_ns * NS_PER_MS : 0;
    /* When a thread began or ended during such a loss is not known. */
    if (setup->loss != LOSS_OF_TASKS)
        expect_between(*trial, "all wall", seen_in(trial->profile, "wall").total, truth->wall,
                       truth->wall + overdraft);
}

ParameterizedTestParameters(accounting, any_profile_is_right_or_plain_about_what_it_missed)
{
    static int batches[BATCHES] = {0, 1, 2, 3};
    return cr_make_param_array(int, batches, BATCHES);
}

ParameterizedTest(const int *batch, accounting, any_profile_is_right_or_plain_about_what_it_missed)
{
    for (int i = 0; i < SEEDS_PER_BATCH; i++) {
        SCOPED_TRIAL trial;
        trial_run(&trial, scenario_draw(*batch * SEEDS_PER_BATCH + i));
        expect_true_totals(&trial);
        expect_right_or_in_brackets(&trial, "cpu");
        if (trial.scenario.setup.wall)
            expect_right_or_in_brackets(&trial, "wall");
    }
}

/* Long steps on a quiet machine, so that nothing needs to stand in brackets. */
Test(accounting, what_is_easy_to_see_is_seen)
{
    for (enum shape shape = SHAPE_SERIAL; shape <= SHAPE_HEAP; shape++)
        for (enum recorder_kind recorder = 0; recorder < RECORDER_KINDS; recorder++) {
            SCOPED_TRIAL trial;
            struct scenario scenario = scenario_of(shape, recorder, 4, shape);
            scenario.recipe.width = 3;
            scenario.recipe.step_ns = 20 * NS_PER_MS;
            scenario.recipe.phase_ns = 2 * NS_PER_S;
            trial_run(&trial, scenario);
            struct seen cpu = seen_in(trial.profile, "cpu"), wall = seen_in(trial.profile, "wall");
            int64_t hidden = recorder == PERF_AS_USER ? cpu.in_kernel : 0;
            expect_between(trial, "cpu in brackets", cpu.in_brackets - hidden, 0, cpu.total / 25);
            expect_between(trial, "wall in brackets", wall.in_brackets - hidden, 0,
                           wall.total / 25);
        }
}

/* A bias of half a percent would show in the mean of so many recordings. */
Test(accounting, cpu_time_and_short_waits_are_estimated_without_bias)
{
    enum { RECORDINGS = 100, MAJOR = 2, MINOR = 3, NAP = 5 };
    for (enum recorder_kind recorder = PERF_AS_ROOT; recorder <= PTRACE; recorder++) {
        SCOPED_TRIAL trial;
        struct scenario scenario = scenario_of(SHAPE_SERIAL, recorder, 1, 1);
        scenario.recipe.step_ns = 400 * NS_PER_US;
        scenario.recipe.phase_ns = 2 * NS_PER_S;
        trial_run(&trial, scenario);
        int64_t sums[FUNCTION_COUNT] = {0};
        for (; scenario.setup.seed <= RECORDINGS; scenario.setup.seed++) {
            trial_record(&trial, scenario.setup);
            struct seen wall = seen_in(trial.profile, "wall");
            for (size_t function = 0; function < FUNCTION_COUNT; function++)
                sums[function] += wall.of[function];
        }
        const struct amounts *truth = trial.truth.of;
        const int64_t times[] = {
            [MAJOR] = truth[MAJOR].cpu, [MINOR] = truth[MINOR].cpu, [NAP] = truth[NAP].blocked};
        for (size_t function = MAJOR; function <= NAP; function++) {
            int64_t error = sampling_error(RECORDINGS * times[function], NS_PER_MS) / RECORDINGS;
            if (times[function])
                expect_between(trial, "the mean", sums[function] / RECORDINGS,
                               times[function] - error, truth[function].wall + error);
        }
    }
}

Test(accounting, switch_records_give_a_long_wait_its_exact_length)
{
    enum { NAP = 5 };
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        SCOPED_TRIAL trial;
        struct scenario scenario = scenario_of(SHAPE_SERIAL, PERF_AS_USER, 2, seed);
        scenario.recipe.step_ns = 4 * NS_PER_MS;
        trial_run(&trial, scenario);
        const struct amounts *truth = &trial.truth.of[NAP];
        expect_equal(trial, "asleep", seen_in(trial.profile, "wall").of[NAP],
                     truth->blocked + truth->runnable);
    }
}

Test(accounting, waiting_for_a_cpu_is_told_from_sleep_and_mostly_placed)
{
    for (enum recorder_kind recorder = 0; recorder < RECORDER_KINDS; recorder++) {
        SCOPED_TRIAL trial;
        struct scenario scenario = scenario_of(SHAPE_SERIAL, recorder, 2, 1);
        scenario.recipe.step_ns = 30 * NS_PER_MS;
        scenario.recipe.phase_ns = 5 * NS_PER_S;
        scenario.machine.rivals = 4;
        trial_run(&trial, scenario);
        const struct amounts *truth = &trial.truth.total;
        struct seen runnable = seen_with(trial.profile, "wall", "state", "runnable");
        expect_near(trial, "runnable", runnable.total, truth->runnable, truth->runnable / 50);
        expect_near(trial, "asleep", seen_with(trial.profile, "wall", "state", "sleeping").total,
                    truth->blocked, truth->runnable / 50);
        expect_between(trial, "not placed", runnable.in_brackets, 0, runnable.total / 3);
        expect_equal(trial, "its cause", runnable.in_brackets, runnable.by_cause[UNSEEN_PREEMPTED]);
    }
}

Test(accounting, kernel_time_has_its_names_for_root_and_stands_apart_for_others)
{
    enum { CALL = 4 };
    for (enum recorder_kind recorder = PERF_AS_USER; recorder <= PERF_AS_ROOT; recorder++) {
        SCOPED_TRIAL trial;
        struct scenario scenario = scenario_of(SHAPE_SERIAL, recorder, 2, 1);
        scenario.recipe.phase_ns = 20 * NS_PER_S;
        trial_run(&trial, scenario);
        struct seen cpu = seen_in(trial.profile, "cpu");
        int64_t truth = trial.truth.total.in_kernel;
        expect_near(trial, "in the kernel", cpu.in_kernel, truth, sampling_error(truth, NS_PER_MS));
        expect_equal(trial, "under its caller", cpu.of[CALL] > 0, recorder == PERF_AS_ROOT);
    }
}

Test(accounting, threads_too_short_for_a_sample_are_called_short_lived)
{
    SCOPED_TRIAL trial;
    struct scenario scenario = scenario_of(SHAPE_THREADS, PERF_AS_ROOT, 4, 1);
    scenario.recipe.step_ns = 20 * NS_PER_US;
    trial_run(&trial, scenario);
    struct seen cpu = seen_in(trial.profile, "cpu");
    expect_between(trial, "short-lived", cpu.by_cause[UNSEEN_SHORT_LIVED], cpu.total * 3 / 4,
                   cpu.total);
    expect_equal(trial, "no other cause", cpu.by_cause[UNSEEN_SHORT_LIVED], cpu.in_brackets);
}

Test(accounting, what_a_loss_hides_is_called_lost)
{
    for (enum loss loss = LOSS_OF_SAMPLES; loss < LOSS_COUNT; loss++) {
        SCOPED_TRIAL trial;
        struct scenario scenario = scenario_of(SHAPE_HAND_OFF, PERF_AS_ROOT, 2, loss);
        scenario.recipe.step_ns = 5 * NS_PER_MS;
        scenario.recipe.phase_ns = 10 * NS_PER_S;
        scenario.setup.loss = loss;
        trial_run(&trial, scenario);
        struct seen seen = seen_in(trial.profile, loss == LOSS_OF_SWITCHES ? "wall" : "cpu");
        expect_between(trial, "in brackets", seen.in_brackets, seen.total / 20, seen.total / 4);
        expect_between(trial, "lost", seen.by_cause[UNSEEN_LOST], seen.in_brackets * 9 / 10,
                       seen.in_brackets);
    }
}

Test(accounting, ticks_that_a_busy_machine_keeps_from_the_tracer_are_called_so)
{
    SCOPED_TRIAL trial;
    struct scenario scenario = scenario_of(SHAPE_HAND_OFF, PTRACE, 2, 1);
    scenario.recipe.phase_ns = 10 * NS_PER_S;
    scenario.machine.rivals = 2;
    trial_run(&trial, scenario);
    struct seen cpu = seen_in(trial.profile, "cpu");
    expect_between(trial, "busy", cpu.by_cause[UNSEEN_BUSY], cpu.total / 10, cpu.total / 5);
    expect_equal(trial, "no other cause", cpu.by_cause[UNSEEN_BUSY], cpu.in_brackets);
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
        expect_right_or_in_brackets(&trial, "cpu");
        expect_right_or_in_brackets(&trial, "wall");
    }
}

/* Tests of the simulator itself. tests/live/test_simulator.py compares it with the real kernel. */
#include "checks.h"
#include "snapshot.h"

enum { SEEDS = 40 };

static void bytes_of_seed(uint64_t seed, byte_vec *bytes)
{
    SCOPED_TRIAL trial;
    struct scenario scenario = scenario_draw(seed);
    scenario.setup.heap_rate = 1 << 14;
    trial_run(&trial, scenario);
    assert_ok(profile_bytes(trial.profile, bytes));
}

Test(simulator, a_seed_reproduces_its_profile_byte_for_byte)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        SCOPED_MEMORY byte_vec first = {0}, second = {0};
        bytes_of_seed(seed, &first);
        bytes_of_seed(seed, &second);
        cr_assert(first.count == second.count && !memcmp(first.items, second.items, first.count),
                  "seed %" PRIu64, seed);
    }
}

static void expect_one_thread_on_each_cpu(const struct trial *trial)
{
    SCOPED_MEMORY uint32_t *running = NULL;
    assert_ok(allocate(running, trial->run.machine.cpus));
    vec_each (change, &trial->run.changes) {
        bool arrives = change->kind == CHANGE_RUNS, leaves = change->kind == CHANGE_PREEMPTED ||
                                                             change->kind == CHANGE_BLOCKS ||
                                                             change->kind == CHANGE_EXIT;
        if ((arrives || leaves) &&
            running[change->cpu] != (leaves ? FIRST_TID + change->thread : 0))
            cr_assert_fail("seed %" PRIu64 ": CPU %u", trial->scenario.recipe.seed, change->cpu);
        if (arrives || leaves)
            running[change->cpu] = arrives ? FIRST_TID + change->thread : 0;
    }
}

static int64_t work_in(const struct program *program, uint32_t function)
{
    int64_t work = 0;
    vec_each (task, &program->tasks)
        vec_each (step, &task->steps)
            work += !task->loops && step->function == function && step->kind <= STEP_SYSTEM_CALL
                        ? step->amount
                        : 0;
    return work;
}

Test(simulator, cpus_are_exclusive_and_functions_get_their_exact_cpu_time)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        SCOPED_TRIAL trial;
        trial_run(&trial, scenario_draw(seed));
        expect_one_thread_on_each_cpu(&trial);
        for (uint32_t function = 0; function < FUNCTION_COUNT; function++) {
            const struct amounts *truth = &trial.truth.by_function[function];
            int64_t work = work_in(&trial.program, function);
            if (work && !truth->allocations)
                expect_equal(trial, "work", truth->cpu, work);
        }
    }
}

Test(simulator, a_mutex_has_one_holder_at_a_time)
{
    SCOPED_TRIAL trial;
    struct scenario scenario = scenario_of(SHAPE_LOCK, PERF_AS_USER, 64, 1);
    scenario.recipe.width = 32;
    trial_run(&trial, scenario);
    expect_between(trial, "held", trial.truth.total.holding, trial.truth.elapsed * 9 / 10,
                   trial.truth.elapsed);
}

Test(simulator, halving_a_function_saves_time_only_on_the_critical_path)
{
    enum { BYSTANDER = 1, REPLY = 4 };
    struct scenario scenario = scenario_of(SHAPE_HAND_OFF, PERF_AS_USER, 8, 1);
    scenario.recipe.bystanders = 1;
    SCOPED_TRIAL baseline, cheaper_reply, cheaper_bystander;
    trial_run(&baseline, scenario);
    trial_run_scaled(&cheaper_reply, scenario, REPLY, 0.5);
    trial_run_scaled(&cheaper_bystander, scenario, BYSTANDER, 0.5);
    int64_t elapsed = baseline.truth.elapsed, latencies = elapsed / 100;
    cr_assert_gt(baseline.truth.by_function[REPLY].cpu, elapsed / 2);
    expect_near(baseline, "halved", cheaper_reply.truth.elapsed,
                elapsed - baseline.truth.by_function[REPLY].cpu / 2, latencies);
    expect_near(baseline, "unchanged", cheaper_bystander.truth.elapsed, elapsed, latencies);
}

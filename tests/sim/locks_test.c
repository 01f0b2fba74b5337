/* Waits for a mutex have its name and its holder. tests/cli reads `sprep --locks` on the same. */
#include "checks.h"

#include "libsample/profile/conventions.h"

Test(locks, the_time_lost_to_a_mutex_has_its_name_and_a_holder)
{
    for (enum recorder_kind recorder = 0; recorder < RECORDER_KINDS; recorder++)
        for (uint32_t width = 2; width <= 200; width *= 10) {
            SCOPED_TRIAL trial;
            struct scenario scenario = scenario_of(SHAPE_LOCK, recorder, 16, width);
            scenario.recipe.width = width;
            scenario.recipe.step_ns = 10 * NS_PER_MS;
            scenario.recipe.phase_ns = 2 * NS_PER_S;
            trial_run(&trial, scenario);
            int64_t truth = trial.truth.total.on_lock,
                    error = MAX(truth / 100, sampling_error(truth, NS_PER_MS) / 4);
            expect_near(trial, "named",
                        seen_with(trial.profile, "wall", LABEL_LOCK, "objects").total, truth,
                        error);
            expect_near(trial, "held", seen_with(trial.profile, "wall", LABEL_HOLDER, NULL).total,
                        truth, error + truth / 20);
        }
}

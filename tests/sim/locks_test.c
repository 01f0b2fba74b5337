/* Mutex waits are labelled with the lock and its holder. tests/cli covers `sprep --locks`. */
#include "checks.h"

#include "libsample/profile/conventions.h"

Test(locks, mutex_waits_are_labelled_with_the_lock_and_its_holder)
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
                        reported_where(trial.profile, "wall", LABEL_LOCK, "objects").total, truth,
                        error);
            expect_near(trial, "held",
                        reported_where(trial.profile, "wall", LABEL_HOLDER, NULL).total, truth,
                        error + truth / 20);
        }
}

/* The order and the integer values in which each thread's samples are exported. */
#include "sketch.h"

#include "libsample/analysis/timeline/replay.h"

/* A thread is "TID:" and its steps, "VALUE@START"; the warning's message follows. */
static void expect_replay(const sp_profile *profile, struct filters filters, const char *expected)
{
    SCOPED(view_free) struct view view = {0};
    SCOPED(replay_free) struct replay replay = {0};
    SCOPED_WARNINGS warnings = {0};
    SCOPED_TEXT seen = {0};
    assert_ok(view_open(&view, profile, &(struct view_options){{"samples"}, filters}));
    assert_ok(replay_build(&view.stacks, &view.warnings, &replay));
    assert_ok(warn_of_untimed_steps(&view.stacks, &replay, &warnings));
    vec_each (thread, &replay.threads) {
        text_printf(&seen, "%" PRId64 ": ", thread->lane.tid);
        vec_each (step, &thread->steps)
            text_printf(&seen, "%" PRId64 "@%" PRId64 " ", step->value, step->start_us);
    }
    vec_each (warning, &warnings.list)
        text_printf(&seen, "%s", warning->message);
    cr_expect(equal(text_string(&seen), expected), "'%s', not '%s'", text_string(&seen), expected);
}

Test(replay, divides_a_value_among_its_moments_without_a_remainder)
{
    SCOPED_PROFILE *profile = sketch_profile(&(struct sketch){0});
    sketch_add(profile, (struct sketched_sample){"f", {10}, "tid=1"},
               (sp_moment[]){{0, 40, 10, 1}, {0, 0, 10, 1}, {0, 20, 10, 1}}, 3);
    sketch_add(profile, (struct sketched_sample){"g", {30}, "tid=2"}, &(sp_moment){0, 10, 30, 1},
               1);
    expect_replay(profile, (struct filters){0}, "2: 30@10 1: 3@0 4@20 3@40 ");
    expect_replay(profile, (struct filters){.focus = "f"}, "1: 3@0 4@20 3@40 ");
}

Test(replay, puts_untimed_samples_last_and_threadless_ones_in_the_only_thread)
{
    SCOPED_PROFILE *profile = sketch_profile(&(struct sketch){{{"[unsampled]", {2}}}});
    sketch_add(profile, (struct sketched_sample){"f", {8}, "tid=1"},
               (sp_moment[]){{0, SP_NO_TIME, 0, 1}, {0, 5, 10, 3}}, 2);
    expect_replay(profile, (struct filters){0},
                  "1: 6@5 2@-1 2@-1 40% of the total has no timestamp and is placed at the end of "
                  "its thread");
}

Test(replay, keeps_threads_apart_without_timestamps)
{
    SCOPED_PROFILE *profile = sketch_profile(&(struct sketch){
        {{"f", {5}, "tid=9"}, {"f", {5}, "tid=3"}, {"f", {1}}, {"f", {7}, "tid=3 run=other"}}});
    expect_replay(profile, (struct filters){0},
                  "3: 7@-1 3: 5@-1 9: 5@-1 0: 1@-1 the profile has no timestamps, so the exported "
                  "samples are in arbitrary order");
}

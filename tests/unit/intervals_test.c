/* Joining the profiles of adjoining intervals, as a live view does. */
#include "support.h"

#include "libsample/profile/conventions.h"
#include "libsample/profile/runs.h"
#include "libsample/record/session/intervals.h"

/* Two seconds long, with one sample 5 us into it. A quarter of its CPU time is the system's. */
static sp_profile *interval(const char *run, const char *metric, int64_t cpu_ms, uint64_t rate)
{
    sp_profile *profile;
    sp_location_id location;
    sp_labels_id labels;
    uint64_t cpu_ns = (uint64_t)(cpu_ms * NS_PER_MS);
    sp_moment moment = {0, 5, 1, 1000};
    assert_ok(profile_begin(&profile));
    assert_ok(sp_profile_add_metric(profile, metric, "nanoseconds"));
    assert_ok(
        sp_profile_set_header(profile, &(sp_header){.time_ns = *run, .duration_ns = 2 * NS_PER_S}));
    assert_ok(sp_profile_add_location(profile, &(sp_location){SP_NONE, 1}, &location));
    assert_ok(profile_add_run_label(profile, run, &labels));
    assert_ok(sp_profile_add_timed_sample(
        profile, &(sp_sample){&location, 1, (int64_t[]){1, moment.weight}, labels}, &moment, 1));
    assert_ok(fact_set_text(profile, run, FACT_ENGINE, "perf"));
    assert_ok(fact_set_number(profile, run, FACT_ELAPSED, 2 * NS_PER_S));
    assert_ok(fact_set_number(profile, run, FACT_USER, cpu_ns / 4 * 3));
    assert_ok(fact_set_number(profile, run, FACT_SYSTEM, cpu_ns / 4));
    assert_ok(fact_set_number(profile, run, FACT_RATE_DELIVERED, rate));
    assert_ok(warning_add(profile, run, "waiting", "of %s alone", run));
    assert_ok(warning_add(profile, run, "preempted", "of %s alone", run));
    assert_ok(warning_add(profile, run, "shared", "from %s", run));
    return profile;
}

static void append(sp_profile *whole, sp_profile *next)
{
    assert_ok(interval_append(whole, next));
    sp_profile_free(next);
}

static size_t comments_with(const sp_profile *profile, const char *words)
{
    size_t count = 0;
    for (size_t i = 0; i < sp_profile_comment_count(profile); i++)
        count += strstr(sp_profile_comment(profile, i), words) != NULL;
    return count;
}

Test(intervals, concatenation_sums_facts_and_keeps_the_latest_warnings_and_one_timeline)
{
    SCOPED_PROFILE *whole = interval("a", "cpu", 2000, 1000);
    assert_ok(warning_add(whole, "a", "early", "kept"));
    append(whole, interval("b", "cpu", 1000, 400));
    append(whole, interval("c", "cpu", 1000, 200));
    static const char *const comments[] = {FORMAT_COMMENT,
                                           "sp.a.engine=perf",
                                           "sp.a.elapsed=6000000000",
                                           "sp.a.user=3000000000",
                                           "sp.a.system=1000000000",
                                           "sp.a.rate.delivered=650", /* 2600 in 4 s */
                                           "sp.a.warning.shared=from c",
                                           "sp.a.warning.early=kept"};
    cr_assert_eq(sp_profile_comment_count(whole), COUNT_OF(comments));
    for (size_t i = 0; i < COUNT_OF(comments); i++)
        cr_assert_eq(comments_with(whole, comments[i]), 1, "%s", comments[i]);
    sp_header header = sp_profile_header(whole);
    cr_assert(header.time_ns == 'a' && header.duration_ns == 6 * NS_PER_S);
    sp_timeline *timeline;
    int64_t starts = 0;
    assert_ok(sp_timeline_new(whole, &timeline));
    cr_assert(sp_profile_sample_count(whole) == 1 && sp_timeline_count(timeline) == 3);
    for (size_t i = 0; i < 3; i++)
        starts += sp_timeline_moment(timeline, i).start_us;
    cr_assert_eq(starts, 5 + 2000005 + 4000005);
    sp_timeline_free(timeline);
}

Test(intervals, the_waiting_warning_covers_the_whole_run_and_only_cpu_profiles)
{
    SCOPED_PROFILE *cpu = interval("a", "cpu", 1600, 1000);
    SCOPED_PROFILE *wall = interval("a", "wall", 0, 0);
    append(cpu, interval("b", "cpu", 0, 0));
    append(wall, interval("b", "wall", 0, 0));
    cr_assert_eq(comments_with(cpu, "warning.waiting=the program was off the CPU for 60%"), 1);
    cr_assert(!comments_with(wall, "waiting") && comments_with(wall, "rate.delivered=0"));
}

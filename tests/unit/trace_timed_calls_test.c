/* From the hits of breakpoints to timed calls: specs/calls.md. */
#include "trace_script.h"

#include "libsample/profile/timeline.h"

static void play(struct script *script, const char *statements)
{
    script_start(script, WITH_CALLS);
    script_play(script, "0 1 exec prog, 0 1 counting\n%s", statements);
}

Test(trace_timed_calls, a_call_is_split_by_its_switches_without_what_recording_cost)
{
    SCOPED_SCRIPT script;
    play(&script, "0.5 1 counting hit=1 sample=2, 1 1 enter a sp=64, 5 1 sample a;b, 11 1 preempt\n"
                  "14 1 run, 15 1 block, 20 1 woken, 22 1 run, 23 1 block, 24 1 stopped, 30 1 run\n"
                  "31 1 return a sp=64, 40 1 end");
    expect_rows(&script, "call_running", "call_time", "a;b call_time=15000000 10\n");
    expect_rows(&script, "call_runnable", "call_elapsed", "a;b call_elapsed=20000000 5\n");
    expect_rows(&script, "call_waiting", "call_start", "a;b call_start=1000000 5\n");
}

Test(trace_timed_calls, a_sample_has_the_time_of_the_outermost_call_that_it_is_in)
{
    SCOPED_SCRIPT script;
    play(&script, "1 1 enter a sp=64, 2 1 enter b sp=32, 2.5 1 sample c, 3 1 return b sp=32\n"
                  "3.5 1/2 sample d, 4 1 back a sp=72, 5 1 sample e, 9 1 end");
    expect_rows(&script, "cpu", "call_time", "c call_time=3000000 1\nd 1\ne 1\n");
    expect_rows(&script, "calls", "call_recursive", "a;b 1\nb;b call_recursive=true 1\n");
}

Test(trace_timed_calls, a_call_below_one_that_is_gone_is_not_recursive)
{
    SCOPED_SCRIPT script;
    play(&script, "1 1 enter a sp=64, 2 1 enter c sp=32, 3 1 enter b sp=16, 4 1 return b sp=16\n"
                  "5 1 return c sp=32, 9 1 end");
    expect_rows(&script, "calls", "call_recursive", "a;b 1\nb;b call_recursive=true 1\nc;b 1\n");
}

static void expect_times(const char *statements, const char *expected)
{
    SCOPED_SCRIPT script;
    play(&script, statements);
    script_play(&script, "9 1 end");
    expect_rows(&script, "calls", "call_time", expected);
}

Test(trace_timed_calls, only_its_own_return_ends_a_call_and_any_other_end_is_counted_as_unseen)
{
    const char *unseen = "a;b 1\n", *timed = "a;b call_time=2000000 1\n";
    expect_times("1 1 enter a sp=64, 2 1 return c sp=32, 3 1 return a sp=64", timed);
    expect_times("1 1 enter a sp=64, 2 1 enter a sp=64 loops, 3 1 return a sp=64", timed);
    expect_times("1 1 enter a sp=64, 3 1 return a sp=64, 4 1 back a sp=72", timed);
    expect_times("1 1 enter a sp=64, 3 1/2 return a sp=64", unseen);
    expect_times("1 1 enter a sp=64, 2 1 return c sp=64, 3 1 return a sp=64", unseen);
    expect_times("1 1 enter a sp=64, 2 1 exec prog, 3 1 return a sp=64", unseen);
    expect_times("1 1 enter a sp=64, 2 1 lost-hits 2, 3 1 return a sp=64", unseen);
    expect_times("1 1 enter a sp=64, 2 1 gap begins, 3 1 return a sp=64", unseen);
    expect_times("1 1 enter a sp=64, 2 1 enter a sp=64, 4 1 return a sp=64",
                 "a;b 1\na;b call_time=2000000 1\n");
}

Test(trace_timed_calls, a_call_that_spans_two_profiles_counts_once_and_keeps_its_wait)
{
    SCOPED_SCRIPT script;
    play(&script, "0 1 existing, 1 1 enter a sp=64, 2 1 block, 3 1 offcpu c, 5 1 end continues");
    expect_rows(&script, "calls", "", "");
    script_start_over(&script);
    script_play(&script, "8 1 run, 9 1 return a sp=64, 9 1 counting paused, 12 1 end");
    expect_rows(&script, "calls", "call_time", "a;b call_time=8000000 1\n");
    expect_rows(&script, "wall", "call_time", "[unsampled] 4\nc call_time=8000000 3\n");
    expect_fact(&script, "calls.paused", "3000000");
}

Test(trace_timed_calls, a_million_calls_keep_their_exact_sums_in_a_bounded_profile)
{
    enum { CALLS = 1000000 };
    SCOPED_SCRIPT script;
    SCOPED_MEMORY moment_vec moments = {0};
    play(&script, "");
    int64_t time = SCRIPT_START_NS, running = 0, total;
    size_t metric;
    for (uint64_t i = 0; i < CALLS; i++) {
        struct event hit = {
            EVENT_BREAKPOINT, 1, 1 + (uint32_t)(i % 500), .time = (uint64_t)time,
            .breakpoint = {script_address("b+0"), 64, script_address("a"), .is_entry = true}};
        script_apply(&script, &hit);
        int64_t length = (int64_t)(hash_int(i) % 1000000);
        running += length;
        hit.time = (uint64_t)(time += length);
        hit.breakpoint.is_entry = false;
        hit.breakpoint.is_return_instruction = true;
        script_apply(&script, &hit);
    }
    const sp_profile *profile = script_profile(&script);
    assert_ok(sp_profile_find_metric(profile, "call_running", &metric));
    assert_ok(sp_profile_total(profile, metric, &total));
    assert_ok(profile_list_moments(profile, &moments));
    cr_expect_eq(total, running);
    cr_expect_lt(sp_profile_sample_count(profile), 51000);
    cr_expect_lt(moments.count, 201000);
}

/* How each millisecond of a thread is charged, by the table of states in specs/sampling.md. */
#include "trace_script.h"

#define BY_STATE "state cause"

static void expect_wall(const char *statements, const char *keys, const char *expected)
{
    SCOPED_SCRIPT script;
    script_start(&script, WITH_WALL);
    script_play(&script, "0 1 exec prog\n%s", statements);
    expect_rows(&script, "wall", keys, expected);
}

static void expect_cpu(const char *statements, const char *keys, const char *expected)
{
    SCOPED_SCRIPT script;
    script_start(&script, 0);
    script_play(&script, "0 1 exec prog\n%s", statements);
    expect_rows(&script, "cpu", keys, expected);
}

Test(trace_accounts, a_long_wait_has_its_exact_length_and_a_sample_for_each_tick)
{
    SCOPED_SCRIPT script;
    script_start(&script, WITH_WALL);
    script_play(&script, "0 1 exec prog, 0 1 block, 2 1 offcpu a state=disk, 10.25 1 run\n"
                         "10.25 1 block, 11 1 offcpu b, 14 1 run, 14 1 end");
    expect_rows(&script, "wall", BY_STATE, "a state=disk 10.25\nb state=sleeping 3.75\n");
    expect_rows(&script, "samples", "", "a 11\nb 3\n");
}

Test(trace_accounts, a_wait_is_split_half_a_tick_before_its_wake_up_was_first_noticed)
{
    expect_wall("0 1 block, 1 1 offcpu a, 6 1 woken, 7 1 woken, 10 1 run, 10 1 end", BY_STATE,
                "a state=runnable 4.5\na state=sleeping 5.5\n");
    expect_wall("0 1 block, 1 1 offcpu a period=8, 2 1 woken, 10 1 run, 10 1 end", BY_STATE,
                "a state=runnable 9\na state=sleeping 1\n");
    expect_wall("0 1 block, 6 1 woken, 10 1 run, 10 1 end", BY_STATE,
                "[unsampled] state=runnable cause=short-waits 4\n"
                "[unsampled] state=sleeping cause=short-waits 6\n");
}

Test(trace_accounts, a_short_wait_weighs_a_whole_tick_if_an_offcpu_sample_began_during_it)
{
    expect_wall("0 1 block, 1 1 offcpu a period=4, 2 1 run, 2 1 block, 5 1 run\n"
                "5 1 block, 8 1 run, 8 1 end",
                BY_STATE, "[unsampled] state=sleeping cause=short-waits 4\na state=sleeping 4\n");
    expect_wall("0 1 block, 1 1 offcpu a period=4, 2 1 run, 2 1 block, 3 1 run, 3 1 end", BY_STATE,
                "a state=sleeping 3\n");
    expect_wall("0 1 block, 3 1 run, 3 1 block, 4 1 offcpu a began=2, 9 1 run, 9 1 end", BY_STATE,
                "[unsampled] state=sleeping cause=short-waits 9\n");
}

Test(trace_accounts, a_checkpoint_charges_an_open_long_wait)
{
    expect_wall("0 1 block, 1 1 offcpu a, 7 1 lost 0", BY_STATE, "a state=sleeping 7\n");
}

Test(trace_accounts, preempted_time_goes_to_the_common_callers_of_the_adjacent_samples)
{
    const struct {
        const char *before, *after, *row, *inferred;
    } cases[] = {
        {"main;a+1", "main;a+2", "main;a state=runnable 5\n", "5000000"},
        {"main;a+1;b", "main;a+2", "main;a state=runnable 5\n", "5000000"},
        {"main;a+1", "main;a+2;b", "main;a state=runnable 5\n", "5000000"},
        {"main;a+63", "main;b+0", "main;[unsampled] state=runnable cause=preempted 5\n", ""},
        {"main;b+0", "main;a+63", "main;[unsampled] state=runnable cause=preempted 5\n", ""},
        {"main;a", "main;libc:a", "main;[unsampled] state=runnable cause=preempted 5\n", ""},
        {"main;a+1;b", "main;a+2;c", "main;a;[unsampled] state=runnable cause=preempted 5\n", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_SCRIPT script;
        SCOPED_TEXT rows = {0};
        script_start(&script, WITH_WALL);
        script_play(&script,
                    "0 1 exec prog, 1 1 sample %s, 1 1 preempt, 6 1 run, 7 1 sample %s, 7 1 end",
                    cases[i].before, cases[i].after);
        cr_expect(strstr(script_rows(&script, "wall", BY_STATE, &rows), cases[i].row), "%s",
                  text_string(&rows));
        expect_fact(&script, "inferred", cases[i].inferred);
    }
}

Test(trace_accounts, preempted_time_is_unsampled_without_a_close_sample_on_each_side)
{
    expect_wall("1 1 sample a, 1 1 preempt, 6 1 run, 7.6 1 sample a, 8 1 sample a, 8 1 end",
                BY_STATE, "[unsampled] state=runnable cause=preempted 5\na state=running 3\n");
    expect_wall("1 1 sample a, 1 1 preempt, 6 1 run, 7.5 1 sample a, 8 1 sample a, 8 1 end",
                BY_STATE, "a state=runnable 5\na state=running 3\n");
    expect_wall("0 1 preempt, 2 1 run, 3 1 sample a, 3 1 preempt, 8 1 end", BY_STATE,
                "[unsampled] state=runnable cause=preempted 7\na state=running 1\n");
    expect_wall("0 1 exit, 2 1/2 fork 1, 5 1/2 run, 6 1/2 sample a, 6 1/2 exit, 20 1 end",
                BY_STATE " tid",
                "[unsampled] state=runnable cause=preempted tid=2 3\na state=running tid=2 1\n");
}

Test(trace_accounts, preemption_by_a_newly_woken_thread_is_unsampled)
{
    const struct {
        const char *other, *row;
    } cases[] = {
        {"0 1/2 block, 1.029 1/2 run cpu=1", "[unsampled] state=runnable tid=1 5\n"},
        {"0 1/2 block, 1.031 1/2 run cpu=1", "a state=runnable tid=1 5\n"},
        {"0 1/2 block, 1.029 1/2 run cpu=2", "a state=runnable tid=1 5\n"},
        {"0.5 1/2 preempt, 1.029 1/2 run cpu=1", "a state=runnable tid=1 5\n"},
        {"1 1/3 fork 1, 1.029 1/3 run cpu=1", "[unsampled] state=runnable tid=1 5\n"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_SCRIPT script;
        SCOPED_TEXT rows = {0};
        script_start(&script, WITH_WALL);
        script_play(
            &script,
            "0 1 exec prog, 0 1/2 existing, 1 1 sample a, 1 1 preempt, 6 1 run, 7 1 sample a\n"
            "%s, 7 1 end",
            cases[i].other);
        cr_expect(strstr(script_rows(&script, "wall", "state tid", &rows), cases[i].row), "%s",
                  text_string(&rows));
    }
    /* That applies only to the one preemption. */
    expect_wall("1 1 sample a, 1 1 preempt, 1 1/2 fork 1, 1 1/2 run cpu=1, 1 1/2 exit, 6 1 run\n"
                "7 1 sample a, 7 1 preempt, 9 1 run, 10 1 sample a, 10 1 end",
                "state", "[unsampled] state=runnable 5\na state=runnable 2\na state=running 3\n");
}

Test(trace_accounts, time_is_unknown_until_the_last_of_two_gaps_has_ended)
{
    expect_wall(
        "0 1 block, 1 1 offcpu a, 2 1 gap begins, 3 1 gap begins mappings, 4 1/2 fork 1\n"
        "5 1 gap ends, 6 1 offcpu b, 7 1 run, 8 1 gap ends mappings, 8 1/2 exit\n"
        "9 1 offcpu c, 12 1 end",
        BY_STATE,
        "[unsampled] state=unknown cause=lost 10\na state=sleeping 2\nc state=sleeping 4\n");
}

Test(trace_accounts, a_threads_unsampled_time_gets_its_likely_cause)
{
    expect_cpu("0 1/2 existing, 0 1/3 existing, 0 1/4 existing, 0 1/5 existing, 0 1/6 existing, 11 "
               "1/7 existing\n"
               "30 1 times cpu=1 cause=privileged, 30 1 times cpu=9 cause=busy\n"
               "30 1/2 times cpu=6 cause=busy, 30 1/2 times cpu=5\n"
               "30 1/3 times cpu=5 cause=busy, 30 1/3 times cpu=7 cause=many-threads\n"
               "30 1/4 times cpu=6 cause=busy, 30 1/4 times cpu=7\n"
               "30 1/5 times cpu=3, 30 1/5 sample a estimate\n"
               "30 1/6 times cpu=1.5, 30 1/7 times cpu=4, 30 1 end cpu=54.5",
               "cause tid",
               "[unsampled] 1.5\n"
               "[unsampled] cause=busy tid=2 11\n"
               "[unsampled] cause=many-threads tid=3 12\n"
               "[unsampled] cause=privileged tid=1 10\n"
               "[unsampled] cause=short-lived tid=7 4\n"
               "[unsampled] tid=4 13\n"
               "[unsampled] tid=5 2\n"
               "a tid=5 1\n");
}

Test(trace_accounts, the_kernels_totals_divide_a_threads_time_until_it_exits)
{
    expect_wall("30 1 times cpu=5 runnable=7, 30 1 sample a state=disk weight=8\n"
                "50 1 times cpu=1 runnable=2 exited, 50 1 exit, 60 1 end cpu=6",
                BY_STATE,
                "[unsampled] state=runnable cause=preempted 9\n"
                "[unsampled] state=running 6\n"
                "[unsampled] state=sleeping cause=short-waits 10\n"
                "a state=disk 8\n");
    /* A thread without a start event counts too, and a reused tid gets a new account. */
    expect_cpu("30 1/2 times cpu=5 cause=busy, 31 1/2 fork 1, 32 1/2 times cpu=3, 33 1 end cpu=8",
               "cause tid",
               "[unsampled] cause=busy tid=2 5\n[unsampled] cause=short-lived tid=2 3\n");
}

Test(trace_accounts, claims_share_the_remainder_and_get_no_more_than_they_claim)
{
    expect_cpu("1 1 sample a, 1 1 unsampled lost amount=6, 1 1 unsampled multiplexed amount=2\n"
               "9 1 end cpu=5",
               "cause", "[unsampled] cause=lost 3\n[unsampled] cause=multiplexed 1\na 1\n");
    expect_cpu("1 1 unsampled lost amount=6, 1 1 unsampled short-lived amount=1\n"
               "2 1 unsampled short-lived amount=2, 2 1 throttle\n"
               "9 1 end cpu=20 unclocked=4 kernel-events=5",
               "cause",
               "[kernel] 5\n[unsampled] cause=lost 6\n[unsampled] cause=short-lived 3\n"
               "[unsampled] cause=switching 4\n[unsampled] cause=throttled 2\n");
}

Test(trace_accounts, the_kernel_gets_the_remainder_within_the_error_of_system_time)
{
    expect_cpu("1 1 unsampled short-lived amount=30, 9 1 end cpu=100 system=80 hides-kernel",
               "cause", "[kernel] 80\n[unsampled] cause=short-lived 20\n");
    expect_cpu("1 1 unsampled short-lived amount=30, 9 1 end cpu=100 system=30 hides-kernel",
               "cause", "[kernel] 70\n[unsampled] cause=short-lived 30\n");
    expect_cpu("1 1 throttle, 9 1 end cpu=100 system=30 hides-kernel", "cause",
               "[kernel] 30\n[unsampled] cause=throttled 70\n");
    /* Four standard errors of 3 + 1 ticks of 10 ms are 80 ms. */
    expect_cpu("9 1 end cpu=200 system=30 unsplit=5 hides-kernel", "cause",
               "[kernel] 115\n[unsampled] 85\n");
    expect_cpu("9 1 end cpu=200 system=30", "cause", "[unsampled] 200\n");
}

Test(trace_accounts, system_time_limits_what_goes_to_the_kernel)
{
    expect_cpu("0 1 work a until=1000, 9000 1 end cpu=9000 system=990 hides-kernel", "cause",
               "[kernel] 1390\n[unsampled] 6610\na 1000\n");
}

Test(trace_accounts, threads_too_short_to_sample_are_not_charged_to_a_sampled_thread)
{
    expect_cpu("0 1 work a until=100, 100 1 unsampled short-lived amount=600\n"
               "101 1 end cpu=400.000001",
               "cause", "[unsampled] cause=short-lived 300.000001\na 100\n");
}

Test(trace_accounts, switching_explains_only_the_time_that_the_clock_was_stopped)
{
    expect_cpu("0 1 work a until=10, 11 1 end cpu=15 unclocked=2", "cause",
               "[unsampled] 3\n[unsampled] cause=switching 2\na 10\n");
}

Test(trace_accounts, stolen_time_is_not_taken_from_samples_or_counted_as_kernel_time)
{
    expect_cpu("0 1 work a until=10, 11 1 end cpu=15 stolen=7 hides-kernel", "cause",
               "[unsampled] cause=stolen 5\na 10\n");
}

Test(trace_accounts, a_sample_taken_while_mappings_are_missing_has_no_stack)
{
    expect_cpu("0 1 work a until=10, 10 1 gap begins mappings, 10 1 work b until=20\n"
               "20 1 gap ends mappings, 20 1 work a until=30, 31 1 end cpu=30",
               "cause", "[unsampled] cause=lost 10\na 20\n");
}

Test(trace_accounts, estimates_are_scaled_down_to_the_kernels_total_but_never_up)
{
#define ESTIMATES "100 1 work a until=130 estimate, 130 1 work b until=140 estimate\n"
    expect_cpu("20 1 times cpu=20 cause=busy\n" ESTIMATES "141 1 end cpu=20", "cause",
               "a 15\nb 5\n");
    expect_cpu("100 1 times cpu=100 cause=busy\n" ESTIMATES "141 1 end cpu=100", "cause",
               "[unsampled] cause=busy 60\na 30\nb 10\n");
}

Test(trace_accounts, samples_beyond_the_total_are_deducted_from_the_next_interval)
{
    SCOPED_SCRIPT script;
    script_start(&script, 0);
    script_play(&script, "0 1 exec prog, 0 1 command cmd, 0 1 work a until=5, 5 1 sample b\n"
                         "5 1 throttle, 5 1 lost 3, 5 1 unsampled short-lived amount=9\n"
                         "5 1 unsampled lost amount=9, 6 1 end cpu=4 continues");
    script_start_over(&script);
    script_play(&script, "7 1 sample c, 7 1/2 sample d, 10 1 end cpu=7");
    expect_rows(&script, "cpu", "cause comm command",
                "[unsampled] 3\nc comm=prog command=cmd 1\nd comm=prog command=cmd 1\n");
    struct trace_totals totals = trace_totals(script.trace);
    cr_expect(totals.samples == 2 && totals.lost == 0 && totals.throttled == 0);
}

Test(trace_accounts, a_new_interval_keeps_the_stacks_and_labels_still_in_use)
{
    SCOPED_SCRIPT script;
    script_start(&script, WITH_WALL);
    script_play(&script, "0 9 exec old, 0 9 sample e weight=0, 0 9 sample f weight=0, 0 9 exit\n"
                         "0 1 exec prog, 0 1 block, 1 1 offcpu a lock=16\n"
                         "3 1/2 existing, 4 1/2 sample b, 4 1/2 preempt\n"
                         "3 1/4 existing, 4 1/4 sample d, 4 1/4 block\n"
                         "3 1/3 existing, 4 1/3 sample c, 4 1/3 block, 4 1 end continues");
    script_start_over(&script);
    script_play(&script, "6 1/2 run, 7 1/2 sample b, 7 1/2 exit, 9 1/3 run\n"
                         "10 1/3 sample d repeated, 10 1 end");
    expect_rows(&script, "wall", "state tid lock",
                "[unsampled] state=sleeping tid=3 5\n[unsampled] state=sleeping tid=4 6\n"
                "a state=sleeping tid=1 lock=0x10 6\n"
                "b state=runnable tid=2 2\nb state=running tid=2 1\nc state=running tid=3 1\n");
}

Test(trace_accounts, a_gap_is_the_cause_only_in_the_intervals_that_it_touches)
{
    SCOPED_SCRIPT script;
    script_start(&script, WITH_WALL);
    script_play(&script, "0 1 exec prog, 0 1 gap begins, 4 1 end continues");
    script_start_over(&script);
    script_play(&script, "6 1 end continues");
    expect_rows(&script, "wall", "cause", "[unsampled] cause=lost 2\n");
    script_start_over(&script);
    script_play(&script, "7 1 gap ends, 9 1 end continues");
    script_start_over(&script);
    script_play(&script, "14 1 end");
    expect_rows(&script, "wall", "cause", "[unsampled] 5\n");
}

Test(trace_accounts, the_totals_separate_user_space_from_kernel_and_running_from_waiting)
{
    SCOPED_SCRIPT script;
    script_start(&script, WITH_WALL);
    script_play(&script,
                "0 1 exec prog, 1 1 sample a count=2 weight=2, 2 1 sample kernel:a\n"
                "3 1 sample a in-call, 4 1 sample b state=sleeping\n"
                "5 1 lost 3, 5 1 lost 4, 5 1 throttle, 9 1 end cpu=9 system=8 hides-kernel");
    script_profile(&script);
    struct trace_totals totals = trace_totals(script.trace);
    cr_expect(totals.samples == 5 && totals.running_samples == 4);
    cr_expect(totals.lost == 7 && totals.throttled == 1);
    cr_expect_eq(totals.total, 9 * NS_PER_MS);
    cr_expect_eq(totals.in_user_space, 2 * NS_PER_MS);
    cr_expect_eq(totals.hidden_in_kernel, 5 * NS_PER_MS);
}

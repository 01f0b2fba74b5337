/*
 * Each rule of "The critical path" in specs/sampling.md, on the fewest threads that show it.
 * Thread 9 is a bystander: it always runs, so that it could have ended any wait.
 */
#include "trace_script.h"

static void expect_path(const char *statements, int end, const char *keys, const char *expected)
{
    SCOPED_SCRIPT script;
    script_start(&script, WITH_PATH);
    script_play(&script, "0 1 exec prog\n%s\n%d 1 end", statements, end);
    expect_rows(&script, "elapsed", keys, expected);
}

static void expect_reach(int bystander_from, const char *expected)
{
    SCOPED_TEXT statements = {0};
    text_printf(&statements,
                "%d 1/9 fork 1 runs, %d 1/9 work f until=12, 12 1/9 exit\n"
                "2 1/2 fork 1 runs\n"
                "7 1/3 fork 1 runs\n"
                "0 1 work a until=2, 2 1 block, 3 1 offcpu main for=join peer=2, 5 1 run\n"
                "2 1/2 work b until=5, 5 1/2 exit\n"
                "5 1 work c until=7, 7 1 block, 8 1 offcpu main for=futex, 10 1 run\n"
                "7 1/3 work d until=10, 10 1/3 block, 12 1/3 exit\n"
                "10 1 work e until=12, 12 1 exit",
                bystander_from, bystander_from);
    expect_path(text_string(&statements), 12, "path", expected);
}

Test(trace_path, a_guess_reaches_back_to_a_time_when_there_was_only_one_chain)
{
    expect_reach(6, "a path=known 2\nb path=known 3\nc path=guessed 1\nc path=known 1\n"
                    "d path=guessed 3\ne path=known 2\n");
    expect_reach(0, "a path=guessed 2\nb path=guessed 3\nc path=guessed 2\nd path=guessed 3\n"
                    "e path=known 2\n");
}

Test(trace_path, an_unsampled_wait_is_a_guess_only_if_another_thread_could_have_ended_it)
{
#define TWO_WAITS                                                            \
    "0 1 block, 0.25 1 offcpu a for=external, 1 1 run, 1 1 work b until=2\n" \
    "2 1 block, 3 1 run, 3 1 work b until=4, 4 1 exit"
    expect_path(TWO_WAITS, 4, "path", "[unsampled] path=known 1\na path=known 1\nb path=known 2\n");
    expect_path("2.5 1/9 existing, 2.5 1/9 work f until=3.5, 3.5 1/9 exit\n" TWO_WAITS, 4, "path",
                "[unsampled] path=guessed 1\na path=known 1\nb path=known 2\n");
}

Test(trace_path, the_kernels_first_wake_event_decides_and_inference_is_checked_against_it)
{
    SCOPED_SCRIPT script;
    script_start(&script, WITH_PATH);
    /* Thread 2 blocks just as the first wait ends, but 9 ended it. Thread 3 ended the second. */
    script_play(&script,
                "0 1 exec prog\n"
                "0 1/9 existing, 0 1/9 work f until=12, 12 1/9 exit\n"
                "0 1/2 fork 1 runs\n"
                "6 1/3 fork 1 runs\n"
                "0 1 work a until=1, 1 1 block, 2 1 offcpu main for=futex, 4 1/9 wake 1\n"
                "0 1/2 work b until=5, 4.5 1/2 wake 1, 5 1/2 block, 5 1 run, 12 1/2 exit\n"
                "5 1 work c until=6, 6 1 block, 7 1 offcpu e for=futex, 9 1/3 wake 1, 9 1 run\n"
                "6 1/3 work d until=9, 9 1/3 block, 12 1/3 exit\n"
                "9 1 work a until=12, 12 1 exit, 12 1 end");
    expect_rows(&script, "elapsed", "path state",
                "a path=known state=running 3\nc path=known state=running 1\n"
                "d path=known state=running 3\nf path=known state=running 4\n"
                "main path=known state=runnable 1\n");
    expect_fact(&script, "path.judged", "7000000");
    expect_fact(&script, "path.agreed", "3000000");
    script_start_over(&script);
    expect_fact(&script, "path.judged", "");
}

Test(trace_path, the_kernel_names_a_threads_creator_but_no_waker_for_an_interrupt)
{
    expect_path("0 1/9 existing, 0 1/9 work f until=6, 6 1/9 exit\n"
                "0 1 block, 1 1 offcpu a for=futex, 5 1/9 wake 1 interrupt, 6 1 run\n"
                "6 1 exit",
                6, "path state", "a path=known state=runnable 1\na path=known state=sleeping 5\n");
    expect_path("0 1/9 existing, 0 1/9 work f until=8, 8 1/9 exit\n"
                "0 1 block, 1 1 offcpu a for=join peer=2, 3 1/9 wake 2 creates\n"
                "3 1/2 fork 1 runs\n"
                "3 1/2 work b until=8, 8 1/2 exit, 8 1 run, 8 1 exit",
                8, "path", "b path=known 5\nf path=known 3\n");
}

static void expect_waker(const char *wait_target, const char *expected)
{
    SCOPED_SCRIPT script;
    script_start(&script, WITH_PATH);
    script_play(&script,
                "-1 1 exec prog, 0 1 block, 1 1 offcpu a %s, 6 1 run, 6 1 exit\n"
                "0 1/2 fork 1 runs, 0 1/2 work b until=6, 6 1/2 exit\n"
                "0 3 fork 1 runs, 0 3 work c until=6, 6 1 end",
                wait_target);
    expect_rows(&script, "elapsed", "path", expected);
}

Test(trace_path, a_calls_arguments_restrict_its_possible_wakers)
{
    expect_waker("for=futex", "b path=known 6\n");
    expect_waker("for=shared-futex", "b path=known 6\n"); /* a join, whatever the word holds */
    expect_waker("for=shared-futex mutex peer=3", "c path=known 6\n");
    expect_waker("for=pipe peer=3", "c path=known 6\n");
    expect_waker("for=external", "a path=known 6\n");
    expect_waker("for=futex timeout=6", "a path=known 6\n");
    expect_waker("for=futex deadline=6", "a path=known 6\n");
    expect_waker("for=futex timeout=6.1", "b path=known 6\n");
    expect_waker("for=external sleep timeout=50", "a path=known 6\n");
    /* A timeout does not apply to the following wait. */
    expect_path(
        "0 1 block, 1 1 offcpu a for=futex timeout=3, 3 1 run, 4 1 block, 8 1 run, 8 1 exit\n"
        "3 1 work c until=4, 4 1/2 fork 1 runs, 4 1/2 work b until=8, 8 1/2 block, 8 1/2 exit",
        8, "", "a 3\nb 4\nc 1\n");
}

Test(trace_path, a_sleep_that_was_cut_short_was_ended_by_a_signal)
{
    expect_path("1 2 fork 1 runs\n"
                "0 1 work a until=1, 1 1 block, 2 1 offcpu a for=external sleep timeout=99\n"
                "1 2 work b until=6, 6 2 block, 6 1 run, 6 1 exit",
                6, "path", "a path=known 1\nb path=guessed 5\n");
}

static void expect_child(const char *wait_target, const char *expected)
{
    SCOPED_TEXT statements = {0};
    text_printf(&statements,
                "1 2 fork 1 runs\n"
                "1 3 fork 1 runs\n"
                "0 1 work a until=1, 1 1 block, 2 1 offcpu a %s\n"
                "1 2 work b until=5, 5 2 exit, 1 3 work c until=6, 6 3 exit\n"
                "1 4 fork 3 runs, 1 4 work d until=6.5, 6.5 4 exit\n"
                "7 1 run, 7 1 exit",
                wait_target);
    expect_path(text_string(&statements), 7, "path", expected);
}

Test(trace_path, a_wait_for_a_child_or_a_poll_leads_to_the_child_that_ended_it)
{
    expect_child("for=child", "a path=known 2\nc path=known 5\n");
    expect_child("for=child peer=2", "a path=known 3\nb path=known 4\n");
    expect_child("for=child peer=77", "a path=known 2\nc path=known 5\n"); /* in its namespace */
    expect_child("for=unknown", "a path=known 2\nc path=known 5\n");
    /* Long after a child's end, a signal may have ended the wait as well. */
    expect_path("1 2 fork 1 runs\n"
                "0 1 work a until=1, 1 1 block, 2 1 offcpu c for=child\n"
                "1 2 work b until=5, 5 2 exit, 56 1 run, 56 1 exit",
                56, "path", "a path=known 1\nb path=guessed 4\nc path=guessed 51\n");
}

Test(trace_path, a_process_was_ended_by_the_thread_that_called_exit)
{
#define THREE_THREADS                                                            \
    "0 1/2 existing, 0 1/3 existing, 0 1 work a until=9, 0 1/2 work b until=9\n" \
    "0 1/3 work c until=9\n"
    expect_path(THREE_THREADS "9 1/3 exit-call all, 9 1/2 exit, 10 1 exit, 10 1/3 exit", 10, "",
                "[unsampled] 1\nc 9\n");
    expect_path(THREE_THREADS "9 1/3 exit, 9.5 1/2 exit, 10 1 exit", 10, "",
                "[unsampled] 1\nc 9\n");
    expect_path(THREE_THREADS "9 1 exit, 9.5 1/2 exit, 10 1/3 exit", 10, "",
                "[unsampled] 1\na 9\n");
    /* The exit status overrides the order of exits. */
    expect_path(THREE_THREADS "9 1 exit, 9 1 exit-status killed, 9.5 1/2 exit, 10 1/3 exit", 10, "",
                "[unsampled] 1\nb 9\n");
    expect_path(THREE_THREADS "9 1/3 exit, 9.5 1/2 exit, 10 1 exit, 10 1 exit-status", 10, "",
                "[unsampled] 1\na 9\n");
    /* Only the main thread has exited. */
    expect_path(THREE_THREADS "9 1 exit-call, 9.5 1/3 exit, 10 1/2 exit", 10, "",
                "[unsampled] 1\nb 9\n");
    expect_path(THREE_THREADS "9 1 exit, 9.5 1/3 exit, 60 1/2 exit", 60, "",
                "[unsampled] 51\nb 9\n");
}

Test(trace_path, the_path_ends_in_the_last_process_or_in_the_command_if_others_outlive_it)
{
#define DAEMON          \
    "2 2 fork 1 runs\n" \
    "0 1 work a until=4, 4 1 exit, 2 2 work b until=9\n"
    expect_path(DAEMON "9 2 exit", 9, "path", "a path=known 2\nb path=known 7\n");
    expect_path(DAEMON, 9, "path", "a path=known 4\nb path=shared 5\n");
    expect_path("0 1 work a until=2, 2 1 exit, 2 1 exec next, 2 1 work b until=5, 5 1 exit", 5,
                "path", "a path=known 2\nb path=known 3\n");
}

Test(trace_path, a_wait_with_little_slack_is_a_tie_and_leaves_the_path_with_the_waiter)
{
    expect_path("1 1/2 fork 1 runs\n"
                "0 1 work a until=99, 99 1 block, 100 1 offcpu a for=join peer=2\n"
                "1 1/2 work b until=101, 101 1/2 exit, 101 1 run, 101 1 exit",
                101, "path", "a path=guessed 98\na path=known 1\nb path=guessed 2\n");
    expect_path("1 1/2 fork 1 runs\n"
                "0 1 work a until=96, 96 1 block, 100 1 offcpu a for=join peer=2\n"
                "1 1/2 work b until=101, 101 1/2 exit, 101 1 run, 101 1 exit",
                101, "path", "a path=known 1\nb path=known 100\n");
    /* A thread that polls between sleeps takes longer to notice. */
    expect_path("1 1/2 fork 1, 0 1 work a until=90, 90 1 wait a for=join peer=2 until=101\n"
                "1 1/2 wait b for=external until=40, 41 1/2 wait b for=external until=80\n"
                "80 1/2 wait b for=external until=100, 100 1/2 work b until=101\n"
                "101 1/2 exit, 101 1 exit",
                101, "path", "a path=guessed 89\na path=known 1\nb path=guessed 11\n");
}

Test(trace_path, the_path_before_a_lock_wait_is_the_waiters_however_long_the_wait)
{
#define LOGGER(wait_target)                                                                \
    "0 1/2 existing, 0 1/2 work b until=70, 70 1/2 wake 1, 70 1/2 work b until=100\n"      \
    "0 1 work a until=50, 50 1 block, 51 1 offcpu a for=futex " wait_target ", 70 1 run\n" \
    "70 1 work a until=100, 100 1 exit-call all, 100 1 exit, 100 1/2 exit"
    expect_path(LOGGER("mutex lock=16"), 100, "path", "a path=known 80\nb path=known 20\n");
    expect_path(LOGGER(""), 100, "path", "a path=known 30\nb path=known 70\n");
}

Test(trace_path, a_wait_that_a_signal_may_have_ended_is_not_known_to_be_a_bystanders)
{
#define ALARM(wait_target)                                                                       \
    "0 1/2 existing, 0 1/2 work b until=60, 0 1 block, 1 1 offcpu a for=futex " wait_target "\n" \
    "50 1 run, 50 1 work c until=60, 60 1 exit-call all, 60 1 exit, 60 1/2 exit"
    expect_path(ALARM(""), 60, "path", "b path=known 50\nc path=known 10\n");
    expect_path(ALARM("handles-signals"), 60, "path", "a path=guessed 50\nc path=known 10\n");
}

Test(trace_path, a_function_is_limited_by_the_one_that_takes_over_when_it_is_halved)
{
    SCOPED_SCRIPT script;
    script_start(&script, WITH_PATH);
    script_play(&script, "0 1 exec prog, 0 1/2 fork 1 runs, 0 1/2 work b until=100, 100 1/2 exit\n"
                         "0 1 work a until=90, 90 1 block, 91 1 offcpu main for=join peer=2\n"
                         "100 1 run, 100 1 exit, 100 1 end");
    expect_rows(&script, "elapsed", "limited gain", "b limited=b gain=11 100\n");
}

Test(trace_path, the_exit_status_shows_whether_the_main_thread_ended_the_process)
{
#define LAST_TO_GO(fate)                                                                 \
    "0 1/2 existing, 0 1 work a until=9, 0 1/2 work b until=9, 9 1/2 exit, 9.5 1 exit\n" \
    "9.6 1 exit-status " fate
    expect_path(LAST_TO_GO(""), 10, "", "[unsampled] 1\na 9\n");
    expect_path(LAST_TO_GO("killed"), 10, "", "[unsampled] 1\nb 9\n");
}

Test(trace_path, a_run_queue_wait_moves_the_path_to_the_needed_thread_on_that_cpu)
{
    expect_path("0 1/2 existing, 0 1/2 block, 0 1 work a until=2, 2 1 preempt, 2 1/2 run cpu=1\n"
                "2 1/2 work b until=5, 5 1/2 block, 5 1 run, 5 1 work a until=7, 7 1 exit\n"
                "7 1/2 exit",
                7, "path", "a path=known 4\nb path=known 3\n");
}

Test(trace_path, time_in_an_openmp_runtime_is_a_wait_that_spins)
{
#define BARRIER(stack)                                                                     \
    "0 1/2 existing, 0 1 work a until=2, 2 1 work " stack " until=6, 6 1 work c until=8\n" \
    "0 1/2 work b until=8, 8 1 exit, 8 1/2 exit"
    expect_path(BARRIER("a;libgomp:a"), 8, "", "b 6\nc 2\n");
    expect_path(BARRIER("a;libgomp:a;libc:a;kernel:a"), 8, "", "b 6\nc 2\n");
    expect_path(BARRIER("libgomp:a;d"), 8, "", "a 2\nc 2\nlibgomp:a;d 4\n");
    expect_path(BARRIER("libgomp:a;libc:a"), 8, "", "a 2\nc 2\nlibgomp:a;libc:a 4\n");
    expect_path(BARRIER("libgomp:a;d;kernel:a"), 8, "", "a 2\nc 2\nlibgomp:a;d;kernel:a 4\n");
}

#define IN_MAIN "runtime.goexit;runtime.main;a"
#define IN_OTHER "runtime.goexit;f"

/* A migration lies between two samples, so about one period is unsampled for each. */
static void expect_main_goroutine_alone(struct script *script)
{
    SCOPED_TEXT rows = {0};
    const char *found = strstr(script_rows(script, "elapsed", "", &rows), IN_MAIN);
    cr_expect(found && strtod(found + strlen(IN_MAIN), NULL) >= 7.5 &&
                  !strstr(text_string(&rows), IN_OTHER),
              "%s", text_string(&rows));
}

Test(trace_path, the_path_moves_with_a_goroutine)
{
    SCOPED_SCRIPT script;
    script_start(&script, WITH_PATH);
    script_play(&script, "0 1 exec prog, 0 1/2 fork 1 runs\n"
                         "0 1 work " IN_OTHER " until=5, 5 1 work " IN_MAIN " until=9\n"
                         "0 1/2 work " IN_MAIN " until=5, 5 1/2 work " IN_OTHER " until=9\n"
                         "9 1 exit-call all, 9 1/2 exit, 9 1 exit, 9 1 end");
    expect_main_goroutine_alone(&script);
}

/* The tracer may learn of that thread's exit only after the command has ended. */
Test(trace_path, the_main_goroutine_may_end_its_process_on_a_thread_that_was_not_seen_to_run_it)
{
    for (int died = 9; died <= 10; died++) {
        SCOPED_SCRIPT script;
        script_start(&script, WITH_PATH);
        script_play(&script,
                    "0 1 exec prog, 0 1 work " IN_OTHER " until=9, 9 1 exit-call all, %d 1 exit\n"
                    "0 1/2 fork 1 runs, 0 1/2 work " IN_MAIN " until=9, 9 1/2 exit",
                    died);
        script_play(&script, "9 1 end");
        expect_main_goroutine_alone(&script);
    }
}

Test(trace_path, under_ptrace_a_short_gap_within_one_function_is_given_to_it)
{
    expect_path("0 1 work a until=2, 14 1 work a until=15, 28 1 work a until=29\n"
                "31 1 work b until=32, 32 1 times cpu=32 cause=busy, 32 1 exit, 32 1 end cpu=32",
                32, "path cause",
                "[unsampled] path=known cause=busy 15\na path=guessed 12\na path=known 4\n"
                "b path=known 1\n");
}

Test(trace_path, under_ptrace_the_waits_between_samples_keep_their_cause)
{
    expect_path("0 1 times, 0 1 work a until=4, 10 1 times cpu=4, 10 1 exit, 10 1 end cpu=4", 10,
                "cause", "[unsampled] cause=short-waits 6\na 4\n");
}

Test(trace_path, under_ptrace_a_wait_is_reported_in_pieces)
{
    expect_path("0 1 work a until=1, 1 1/2 fork 1, 1 1/2 work b until=6, 6 1/2 exit\n"
                "1 1 wait main for=join peer=2 until=3, 3 1 wait main for=join peer=2 until=6\n"
                "6 1 wait c for=external state=disk until=9, 9 1 exit",
                9, "path state",
                "a path=known state=running 1\nb path=known state=running 5\n"
                "c path=known state=disk 3\n");
}

Test(trace_path, under_ptrace_a_new_thread_shows_that_its_creators_wait_had_ended)
{
    expect_path("0 1 wait a for=external until=53, 50 2 fork 1, 50 2 work b until=70, 70 2 exit\n"
                "53 1 wait main for=child until=70, 70 1 exit",
                70, "", "[unsampled] 1e-06\na 49.999999\nb 20\n");
}

Test(trace_path, a_gap_in_the_records_ends_every_wait)
{
    expect_path("0 1 block, 1 1 offcpu a for=external, 2 1 gap begins, 5 1 gap ends\n"
                "6 1 offcpu b for=external, 9 1 run, 9 1 exit",
                9, "", "[unsampled] 3\na 2\nb 4\n");
}

Test(trace_path, without_an_end_each_instant_goes_to_the_awake_threads_or_the_last_to_block)
{
    SCOPED_SCRIPT script;
    script_start(&script, WITH_PATH);
    script_play(&script,
                "0 1 exec prog, 0 1/2 existing, 0 1 work a until=4, 4 1 block, 5 1 offcpu c\n"
                "0 1/2 work b until=6, 6 1/2 block, 7 1/2 offcpu d, 10 1 end continues");
    expect_rows(&script, "elapsed", "path", "a path=shared 2\nb path=shared 4\nd path=shared 4\n");
    script_start_over(&script);
    script_play(&script, "10 1/2 exit, 15 1 end continues");
    expect_rows(&script, "elapsed", "path tid", "c path=shared tid=1 5\n");
}

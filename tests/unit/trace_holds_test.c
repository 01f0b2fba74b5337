/* Which samples are shown to have held a lock: "Locks" in specs/sampling.md. */
#include "trace_script.h"

/* Thread 2 is sampled in `a` at 1.5 ms. */
static void expect_held(const char *statements, bool is_held)
{
    SCOPED_SCRIPT script;
    script_start(&script, WITH_WALL);
    script_play(&script, "0 1 exec prog, 0 1/2 existing, 1.5 1/2 sample a\n%s\n9 1 end",
                statements);
    expect_rows(&script, "cpu", "holds", is_held ? "a holds=16 1\n" : "a 1\n");
}

Test(trace_holds, a_sample_holds_a_lock_only_between_two_readings_of_one_contended_hold)
{
    expect_held("1 1 read lock=16 holder=2, 2 1 read lock=16 holder=2", true);
    expect_held("1 1 read lock=16 holder=2", false);
    expect_held("2 1 read lock=16 holder=2, 3 1 read lock=16 holder=2", false);
    expect_held("1 1 read lock=16 holder=2, 2 1 read lock=16 holder=3", false);
    expect_held("1 1 read lock=16 holder=3, 2 1 read lock=16 holder=3", false);
    expect_held("1 1 read lock=16 holder=2, 2 1 read lock=32 holder=2", false);
}

/* Unlocking clears the contended flag, and a woken waiter soon sets it again. */
Test(trace_holds, a_hold_is_not_assumed_if_contention_ended_or_readings_are_far_apart)
{
    expect_held("1 1 read lock=16 holder=2, 2 1 read lock=16 holder=2 uncontended", false);
    expect_held("1 1 read lock=16 holder=2 uncontended, 2 1 read lock=16 holder=2", false);
    expect_held("1 1 read lock=16 holder=2, 3 1 block, 4 1 read lock=16 holder=2", false);
    expect_held("0.5 1 block, 1 1 read lock=16 holder=2, 8 1 read lock=16 holder=2", true);
}

Test(trace_holds, a_lock_without_an_owner_is_held_by_the_thread_that_was_woken_from_it)
{
#define WAITS \
    "0 1/2 block, 0.2 1/2 offcpu b for=futex mutex lock=16, 0.3 1 read lock=16 ownerless\n"
    expect_held(WAITS "1 1/2 run, 2 1 read lock=16 ownerless", true);
    expect_held(WAITS "1 1/2 run, 2 1 read lock=16 ownerless uncontended", false);
    expect_held(WAITS "0.4 1/2 offcpu b for=futex mutex lock=16 timeout=1\n"
                      "1 1/2 run, 2 1 read lock=16 ownerless",
                false);
    expect_held("1 1 read lock=16 ownerless, 2 1 read lock=16 ownerless", false);
}

Test(trace_holds, a_wait_holds_a_lock_if_a_reading_falls_within_it)
{
    SCOPED_SCRIPT script;
    script_start(&script, WITH_WALL);
    script_play(&script, "0 1 exec prog, 0 1 block, 1 1 offcpu a, 3 1 read lock=16 holder=1\n"
                         "5 1 run, 5 1 block, 6 1 offcpu b, 9 1 run, 9 1 end");
    expect_rows(&script, "wall", "holds", "a holds=16 5\nb 4\n");
}

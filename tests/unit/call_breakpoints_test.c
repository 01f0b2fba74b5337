/* Where the spare breakpoints go under perf, and when counting pauses. */
#include "support.h"

#include "libsample/record/calls/exit_choice.h"
#include "libsample/record/calls/throttle.h"

enum { FIRST_RETURN = 0x100, FIRST_CALLER = 0x900 };

/* Plays calls from `callers` places in turn, of which each `tail_period`-th leaves by a tail call
 * and the others by the first of `returns` return instructions. Gives how many ends were missed. */
static int missed_ends(size_t returns, uint64_t callers, int tail_period)
{
    SCOPED(function_exits_free) struct function_exits exits = {.has_other_exits = tail_period};
    SCOPED(exit_choice_free) struct exit_choice choice = {0};
    for (size_t i = 0; i < returns; i++)
        assert_ok(vec_push(&exits.returns, FIRST_RETURN + i));
    assert_ok(exit_choice_start(&choice, &exits, 0, NULL));
    choice.slot_count = MAX_EXIT_SLOTS;
    address_vec slots = {choice.slots, MAX_EXIT_SLOTS, 0};
    int missed = 0;
    for (int call = 0; call < 1000; call++) {
        uint64_t caller = FIRST_CALLER + (uint64_t)call % callers;
        if (choice.is_outdated)
            exit_choice_review(&choice);
        assert_ok(exit_choice_note_call(&choice, caller));
        bool leaves_by_tail_call = tail_period && call % tail_period == tail_period - 1,
             is_seen = addresses_contain(&slots, caller) ||
                       (!leaves_by_tail_call && addresses_contain(&slots, FIRST_RETURN));
        exit_choice_note_end(&choice, is_seen);
        missed += !is_seen;
    }
    return missed;
}

Test(exit_choice, takes_whichever_of_returns_and_callers_sees_more)
{
    cr_expect_eq(missed_ends(3, 50, 0), 0);
    cr_expect_leq(missed_ends(9, 3, 2), 3);
    cr_expect_leq(missed_ends(9, 20, 100), 15);
}

Test(exit_choice, gives_up_an_address_that_is_mostly_passed_outside_the_calls)
{
    SCOPED(function_exits_free) struct function_exits exits = {0};
    SCOPED(exit_choice_free) struct exit_choice choice = {0};
    assert_ok(vec_push(&exits.returns, FIRST_RETURN));
    assert_ok(exit_choice_start(&choice, &exits, 0, NULL));
    choice.slot_count = 1;
    assert_ok(exit_choice_note_call(&choice, FIRST_CALLER));
    exit_choice_review(&choice);
    cr_expect_eq(choice.slots[0], FIRST_RETURN);
    for (int i = 0; i < 2000; i++)
        assert_ok(exit_choice_note_stray(&choice, FIRST_RETURN));
    exit_choice_review(&choice);
    cr_expect_eq(choice.slots[0], FIRST_CALLER);
}

/* Each hit costs 10 us, and is followed by that much own time and preemption. */
static bool pauses(int64_t own_us, int64_t preempted_us)
{
    struct throttle throttle = {.cost_ns = 10 * NS_PER_US};
    struct event event = {.tid = 1, .time = NS_PER_S};
    bool is_due = false;
    for (int hit = 0; hit < 400000 && !is_due; hit++) {
        event.kind = EVENT_BREAKPOINT;
        event.breakpoint = (struct breakpoint_event){.is_entry = hit % 2};
        assert_ok(throttle_observe(&throttle, &event));
        event.kind = EVENT_SWITCH;
        for (int leaves = 1; leaves >= 0; leaves--) {
            event.time += (uint64_t)((leaves ? 10 + own_us : preempted_us) * NS_PER_US);
            event.context_switch.leaves = event.context_switch.preempted = leaves;
            assert_ok(throttle_observe(&throttle, &event));
        }
        is_due = throttle_is_due(&throttle);
    }
    keyed_free(&throttle.threads);
    return is_due;
}

Test(throttle, pauses_below_half_speed_however_busy_the_machine_is)
{
    cr_expect(pauses(1, 0) && pauses(1, 100));
    cr_expect(!pauses(10, 0) && !pauses(10, 100));
}

/* Each clause of the rule for bursts in specs/statistics.md, on both sides of its bound. */
#include "sketch.h"

#include "libsample/analysis/timeline/bursts.h"

/* The stack STEADY cycles through four functions, and PAUSE is time off the CPU. */
#define STEADY "main;steady"
#define PAUSE ""
#define STALL "main;stall"
#define LIBC " in=/lib/libc.so.6"
#define AFTER_WORK(length) \
    {STALL, length},       \
    {                      \
        STEADY, 200        \
    }
#define FIVE_AFTER_WORK(length)                                                     \
    AFTER_WORK(length), AFTER_WORK(length), AFTER_WORK(length), AFTER_WORK(length), \
        AFTER_WORK(length)

struct step {
    const char *stack;
    int64_t length_ms;
};

static void add_thread(sp_profile *profile, const struct step *steps, const char *labels,
                       int64_t period_ms)
{
    static const char *const turns[] = {"main;a", "main;b", "main;c", "main;d"};
    SCOPED_VEC(sp_moment) moments = {0};
    for (int64_t start = 0; steps->stack; start += steps++->length_ms) {
        size_t stack_count = equal(steps->stack, STEADY) ? COUNT_OF(turns) : 1;
        for (size_t turn = 0; *steps->stack && turn < stack_count; turn++) {
            moments.count = 0;
            for (int64_t at = (int64_t)turn * period_ms; at < steps->length_ms;
                 at += (int64_t)stack_count * period_ms)
                assert_ok(
                    vec_push(&moments, (sp_moment){0, 1000 * (start + at), 1000 * period_ms, 1}));
            int64_t count = (int64_t)moments.count;
            struct sketched_sample sample = {stack_count > 1 ? turns[turn] : steps->stack,
                                             {count, count * period_ms * NS_PER_MS},
                                             labels};
            sketch_add(profile, sample, moments.items, moments.count);
        }
    }
}

/* Each is "NAME START+LENGTH", in milliseconds. The one that a report mentions ends in "!". */
static void expect_bursts(const sp_profile *profile, const char *expected)
{
    SCOPED(view_free) struct view view = {0};
    SCOPED(lanes_free) struct lanes lanes = {0};
    SCOPED_MEMORY call_span_vec bursts = {0};
    SCOPED_TEXT seen = {0};
    struct call_span large;
    assert_ok(view_open(&view, profile, &(struct view_options){0}));
    assert_ok(lanes_build(&view.stacks, &view.warnings, &lanes));
    assert_ok(bursts_find(&view.stacks, &lanes, &bursts));
    assert_ok(large_burst_find(&view.stacks, &lanes, &large));
    vec_each (burst, &bursts)
        text_printf(&seen, "%s%s %" PRId64 "+%" PRId64 "%s", burst == bursts.items ? "" : ", ",
                    view.stacks.rows.items[burst->row].name, burst->start_us / 1000,
                    (burst->end_us - burst->start_us) / 1000,
                    burst->lane == large.lane && burst->start_us == large.start_us ? "!" : "");
    cr_expect(equal(text_string(&seen), expected), "'%s', not '%s'", text_string(&seen), expected);
}

struct burst_case {
    struct step steps[14];
    const char *bursts;
    int64_t period_ms; /* 0 for 1 */
};

static void expect_cases(const struct burst_case *cases, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        SCOPED_PROFILE *profile = sketch_profile(&(struct sketch){0});
        add_thread(profile, cases[i].steps, "tid=1", cases[i].period_ms ?: 1);
        expect_bursts(profile, cases[i].bursts);
    }
}

Test(bursts, last_20_ms_and_10_samples_and_under_half_of_the_threads_lifetime)
{
    static const struct burst_case cases[] = {
        {{{STEADY, 200}, AFTER_WORK(20)}, "stall 200+20"},
        {{{STEADY, 200}, AFTER_WORK(19)}, ""},
        {{{STEADY, 200}, AFTER_WORK(40)}, "stall 200+40", 4},
        {{{STEADY, 200}, AFTER_WORK(36)}, "", 4},
        {{{STEADY, 200}, AFTER_WORK(99)}, "stall 200+99"},
        {{{STEADY, 200}, AFTER_WORK(100)}, "stall 200+100!"},
        {{{STEADY, 200}, AFTER_WORK(380)}, "stall 200+380!"},
        {{{STEADY, 200}, AFTER_WORK(400)}, ""},
        {{{PAUSE, 1000}, {STEADY, 200}, AFTER_WORK(400)}, ""},
        {{{STEADY, 200}, AFTER_WORK(110), {"main;other", 150}, {STEADY, 200}},
         "other 510+150!, stall 200+110"},
    };
    expect_cases(cases, COUNT_OF(cases));
}

Test(bursts, that_are_large_are_mentioned_wherever_they_start)
{
    for (int64_t start = 200; start < 210; start++) {
        SCOPED_TEXT expected = {0};
        text_printf(&expected, "stall %" PRId64 "+150!", start);
        expect_cases(
            &(struct burst_case){{{STEADY, start}, AFTER_WORK(150)}, text_string(&expected)}, 1);
    }
}

Test(bursts, are_one_call_span_without_a_long_gap)
{
    static const struct burst_case cases[] = {
        {{{STEADY, 200}, {STALL, 15}, {STEADY, 1}, AFTER_WORK(15)}, ""},
        {{{STEADY, 200}, {STALL, 15}, {"main;other;stall", 15}, {STEADY, 200}}, ""},
        {{{STEADY, 200}, {STALL, 15}, {PAUSE, 5}, AFTER_WORK(15)}, "stall 200+35"},
        {{{STEADY, 200}, {STALL, 15}, {PAUSE, 10}, AFTER_WORK(15)}, ""},
        {{{STEADY, 200}, {STALL, 15}, {"[unsampled]", 4}, AFTER_WORK(15)}, "stall 200+34"},
        {{{STEADY, 200}, {"main;[unsampled]", 50}, {STEADY, 200}}, ""},
    };
    expect_cases(cases, COUNT_OF(cases));
}

Test(bursts, without_stacks_continue_past_a_lone_sample_that_may_be_a_callees)
{
    static const struct burst_case cases[] = {
        {{{STEADY, 200}, {"stall", 15}, {"callee", 1}, {"stall", 15}, {STEADY, 200}},
         "stall 200+31"},
        {{{STEADY, 200}, {"stall", 15}, {"other", 2}, {"stall", 15}, {STEADY, 200}}, ""},
    };
    expect_cases(cases, COUNT_OF(cases));
}

/* No other function is sampled between the calls, but they fill too little of the time. */
Test(bursts, are_not_short_calls_from_a_timer)
{
    SCOPED_VEC(struct step) steps = {0};
    assert_ok(vec_push(&steps, (struct step){STEADY, 600}));
    for (int i = 0; i < 100; i++)
        assert_ok(vec_append(&steps, ((struct step[]){{STALL, 2}, {PAUSE, 3}}), 2));
    assert_ok(vec_append(&steps, ((struct step[]){{STEADY, 600}, {0}}), 2));
    SCOPED_PROFILE *profile = sketch_profile(&(struct sketch){0});
    add_thread(profile, steps.items, "tid=1", 1);
    expect_bursts(profile, "");
}

Test(bursts, do_not_recur)
{
    static const struct burst_case cases[] = {
        {{{STEADY, 200}, FIVE_AFTER_WORK(30)},
         "stall 200+30, stall 430+30, stall 660+30, stall 890+30, stall 1120+30"},
        {{{STEADY, 200}, AFTER_WORK(30), FIVE_AFTER_WORK(10)}, ""},
        {{{STEADY, 200}, AFTER_WORK(31), FIVE_AFTER_WORK(10)}, "stall 200+31"},
        {{{STEADY, 60}, {STALL, 90}, {STEADY, 60}, {STALL, 90}, {STEADY, 60}}, ""},
        {{{STEADY, 200}, AFTER_WORK(90), AFTER_WORK(90)}, "stall 200+90, stall 490+90"},
    };
    expect_cases(cases, COUNT_OF(cases));
}

Test(bursts, interrupt_other_work_where_a_phase_follows_it)
{
    static const struct burst_case cases[] = {
        {{{"main;read", 300}, AFTER_WORK(100)}, ""},
        {{{"main;read", 300}, {STALL, 100}, {"main;read", 200}}, "stall 300+100!"},
        {{{STALL, 100}, {STEADY, 500}}, ""},
        {{{STEADY, 500}, {STALL, 100}}, ""},
    };
    expect_cases(cases, COUNT_OF(cases));
}

Test(bursts, are_named_after_the_users_innermost_named_function_that_is_rare_elsewhere)
{
    static const char *const cases[][2] = {
        {"main;outer;inner", "inner 200+50"},
        {"main;outer;outer;memcpy" LIBC, "outer 200+50"},
        {"main;outer>inlined", "outer 200+50"},
        {"main;outer;?", "outer 200+50"},
        {"main;qsort" LIBC ";memcpy" LIBC, "qsort 200+50"},
        {"main;outer;a", "outer 200+50"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_cases(
            &(struct burst_case){{{STEADY, 200}, {cases[i][0], 50}, {STEADY, 200}}, cases[i][1]},
            1);
}

static void expect_of_six_threads(const char *key, int64_t delay_ms, const char *bursts)
{
    SCOPED_PROFILE *profile = sketch_profile(&(struct sketch){0});
    for (int i = 0; i < 6; i++) {
        SCOPED_TEXT labels = {0};
        text_printf(&labels, "%s%d", key, i + 1);
        add_thread(profile,
                   (struct step[]){{STEADY, 40 + i * delay_ms}, {STALL, 20}, {STEADY, 40}, {0}},
                   text_string(&labels), 1);
    }
    expect_bursts(profile, bursts);
}

Test(bursts, recur_only_at_other_times_in_the_same_run)
{
    expect_of_six_threads(
        "tid=", 1, "stall 40+20, stall 41+20, stall 42+20, stall 43+20, stall 44+20, stall 45+20");
    expect_of_six_threads("tid=", 20, "");
    expect_of_six_threads(
        "run=r", 20,
        "stall 40+20, stall 60+20, stall 80+20, stall 100+20, stall 120+20, stall 140+20");
}

/* When each warning appears, how much of the total it affects, and what it advises. */
#include "sketch.h"

#include "tools/common/advice.h"

#include <math.h>

#define WALL "samples/count wall/nanoseconds"
#define HEAP "samples/count inuse_space/bytes"
#define RUN_R "run=r"
#define RUN_S "run=s"

struct warning_case {
    struct sketch sketch;
    const char *warnings; /* "CODE=SHARE" each, in parentheses if it is minor */
    const char *words;    /* a part of their messages, each of which ends a line */
    struct filters filters;
};

static void expect_warnings_of(const sp_profile *profile, const struct warning_case *expected)
{
    SCOPED(view_free) struct view view = {0};
    SCOPED_TEXT codes = {0};
    SCOPED_TEXT words = {0};
    SCOPED_TEXT message = {0};
    assert_ok(view_open(&view, profile, &(struct view_options){.filters = expected->filters}));
    vec_each (warning, &view.warnings.list) {
        text_printf(&codes, "%s%s%s", codes.chars.count ? " " : "", warning->is_minor ? "(" : "",
                    warning->code);
        if (!isnan(warning->percent))
            text_printf(&codes, "=%.3g", warning->percent);
        text_add(&codes, warning->is_minor ? ")" : "");
        text_printf(&words, "%s\n", advised_warning(&message, warning));
    }
    cr_expect(equal(text_string(&codes), expected->warnings), "'%s', not '%s', for %s",
              text_string(&codes), expected->warnings, expected->sketch.samples[0].stack ?: "");
    cr_expect(strstr(text_string(&words), expected->words ?: ""), "no '%s' in '%s'",
              expected->words, text_string(&words));
}

static void expect_warnings(const struct warning_case *cases, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        SCOPED_PROFILE *profile = sketch_profile(&cases[i].sketch);
        expect_warnings_of(profile, &cases[i]);
    }
}

Test(warnings, start_at_their_thresholds)
{
    static const struct warning_case cases[] = {
        {{{{"f", MS(200)}}}, ""},
        {{{{"f", MS(199)}}}, "few-samples"},
        {{{{"f", MS(12)}}}, "few-samples", "(12): shares may be off by 24 points"},
        {{{{"f", MS(12)}}, {"sp.r.exact=1"}}, ""},
        {{{{"f", MS(0)}}}, "empty", "no samples of 'cpu'"},
        {{{{"f", MS(990)}, {"[truncated];f", MS(10)}}}, "truncated=1"},
        {{{{"f", MS(991)}, {"[truncated];f", MS(9)}}}, ""},
        {{{{"f", MS(950)}, {"f;[kernel]", UNSAMPLED_MS(50)}}},
         "kernel=5",
         "was spent in the [kernel]"},
        {{{{"f", MS(951)}, {"f;[kernel]", UNSAMPLED_MS(49)}}}, ""},
        {{{{"f", {500, 500}}, {"[kernel]", {0, 500}}}, .metrics = "samples/count faults/count"},
         "kernel=50",
         "happened in the [kernel], which this user may not sample; record as root"},
        {{{{"f", MS(950)}, {"[unsampled]", UNSAMPLED_MS(50)}}}, "unsampled=5"},
        {{{{"f", MS(951)}, {"[unsampled]", UNSAMPLED_MS(49)}}}, ""},
        {{{{"f", MS(5)}, {"[unsampled]", UNSAMPLED_MS(5)}}}, "few-samples"},
        {{{{"f", MS(4)}, {"[unsampled]", UNSAMPLED_MS(6)}}}, "few-samples unsampled=60"},
        {{{{"f", MS(950)}, {"?", MS(50)}}}, "unnamed=5"},
        {{{{"f", MS(951)}, {"?", MS(49)}}}, ""},
        {{{{"f", MS(800)}, {"g in=/bin/nodejs", MS(200)}}}, "runtime=20", "JavaScript"},
        {{{{"f", MS(801)}, {"g in=/o/libnode.so.1", MS(199)}}}, ""},
        {{{{"f", {75}, "path=known"}, {"f", {25}, "path=guessed"}}, .metrics = "elapsed/ns"},
         "guessed-path=25"},
        {{{{"f", {76}, "path=shared"}, {"f", {24}, "path=guessed"}}, .metrics = "elapsed/ns"}, ""},
        {{{{"f", MS(1000)}}, {"sp.r.assumed=10"}}, "assumed=1"},
        {{{{"f", MS(1000)}}, {"sp.r.assumed=9"}}, ""},
        {{{{"f", MS(1000)}}, {"sp.r.inferred=100000000"}, WALL}, ""},
        {{{{"f", MS(1000)}}, {"sp.r.inferred=110000000"}, WALL}, "inferred=11"},
        {{{{"f", MS(1000)}}, {"sp.format=2"}}, "format", "(sp.format=2)"},
        {{{{"f", MS(1000)}}, .header.drop_frames = "("}, "drop-frames"},
    };
    expect_warnings(cases, COUNT_OF(cases));
}

Test(warnings, of_missing_names_advise_by_where_the_code_is)
{
    static const struct warning_case cases[] = {
        {{{{"prog+0x10", MS(500)}}}, "unnamed=100", "in /bin/prog; install its debug package"},
        {{{{"?", MS(500)}}}, "unnamed=100", "pass the unstripped file as --binary"},
        {{{{"f+0x10 symbol=f", MS(500)}, {"?;f", MS(500)}}}, ""},
        {{{{"? in=[vdso]", MS(500)}}}, ""},
        {{{{"[unknown]", MS(500)}}}, "unnamed=100", "in unknown code: nothing is known"},
        {{{{"? in=[kernel.kallsyms]", MS(500)}}}, "unnamed=100", "same kernel, or its vmlinux"},
        {{{{"? in=[jit]", MS(500)}}}, "unnamed=100", "gave none; have it write /tmp/perf-PID.map"},
        {{{{"f in=/o/libnode.so.1;? in=[jit]", MS(500)}}}, "unnamed=100", "gave none; run node"},
        {{{{"?", MS(500)}}, {"sp.r.engine=perf-script"}}, "unnamed=100", "perf.data instead\n"},
        {{{{"? in=/a", MS(200)}, {"? in=/b", MS(200)}, {"? in=/c", MS(200)}, {"? in=/d", MS(400)}}},
         "unnamed=40 unnamed=20 unnamed=20"},
    };
    expect_warnings(cases, COUNT_OF(cases));
}

Test(warnings, of_truncated_stacks_name_the_three_largest_causes)
{
    static const struct warning_case cases[] = {
        {{{{"[truncated];d", MS(100)},
           {"[truncated];a>inlined;x", MS(200)},
           {"[truncated];a;y", MS(200)},
           {"[truncated];? in=/o/b.so", MS(300)},
           {"[truncated];c", MS(200)}}},
         "truncated=100 unnamed=30",
         ": 40.0% at a; 30.0% at b.so; 20.0% at c; their"},
        {{{{"[truncated];a", MS(600), "cut=red-zone"},
           {"[truncated];a", MS(391)},
           {"[truncated];b", MS(9)}}},
         "truncated=100",
         ": 60.0% at a, which saves registers below the stack pointer (sprec --engine ptrace "
         "can read that); 39.1% at a; their"},
        {{{{"f", MS(988)}, {"[truncated];b", MS(6)}, {"[truncated];a", MS(6)}}},
         "truncated=1.2",
         ": 0.6% at a; their"},
        {{{{"[truncated];a in=[jit]", MS(500), "cut=generated"},
           {"[truncated];b in=[jit];c in=/o/libjvm.so", MS(500), "cut=generated"}}},
         "truncated=100",
         ": 100.0% at generated code, which keeps no frame pointer (java -XX:"},
    };
    expect_warnings(cases, COUNT_OF(cases));
}

Test(warnings, of_unsampled_time_give_each_cause_its_remedy)
{
    static const char *const cases[][3] = {
        {"cause=lost", "sp.r.engine=perf",
         "lost (a lower -F, or a smaller stack copy, avoids that)\n"},
        {"cause=throttled", "sp.r.engine=ptrace",
         "sampling (recording with a lower -F avoids that)\n"},
        {"cause=multiplexed", "sp.r.engine=perf", "counters (record while no other profiler"},
        {"cause=busy", "sp.r.engine=perf",
         "CPU (a quieter machine, or a larger CPU quota, avoids that)\n"},
        {"cause=preempted", "sp.r.engine=perf",
         "stacks (a quieter machine, or a larger CPU quota, avoids that)\n"},
        {"cause=short-waits", "sp.r.engine=perf", "--by-label thread lists the threads)\n"},
        {"cause=switching", "sp.r.engine=perf", "ending threads (sprec -a, as root"},
        {"cause=tracing", "sp.r.engine=ptrace", "signals (sprec --engine perf sees more of it)\n"},
        /* A rate is at least doubled, and the ptrace engine goes up to 4,000. */
        {"cause=short-lived", "sp.r.rate.asked=2000", "(sprec -F 4000 shows"},
        {"cause=short-lived", "sp.r.rate.asked=2100", "(sprec --engine perf -F 5000 shows"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_warnings(
            &(struct warning_case){
                {{{"f", MS(950)}, {"[unsampled]", UNSAMPLED_MS(50), cases[i][0]}}, {cases[i][1]}},
                "unsampled=5",
                cases[i][2]},
            1);
}

Test(warnings, report_a_blind_spot_where_it_is_larger_with_or_without_the_filters)
{
    static const struct sketch sketch = {
        {{"f", MS(500), "tid=1"}, {"g", MS(300), "tid=2"}, {"[truncated];g", MS(200), "tid=2"}}};
    const struct warning_case cases[] = {
        {sketch, "truncated=20", "of the total before filtering has", {.focus = "^f$"}},
        {sketch, "truncated=40", "of the total has", {.focus = "^g$"}},
        {sketch, "truncated=20", "of the total has", {.hide = "truncated"}},
        {sketch, "", "", {.tag_focus = "tid=1"}},
        {sketch, "truncated=40", "before filtering", {.tag_focus = "tid=2", .ignore = "truncated"}},
        {sketch, "no-match empty truncated=20", "--show: no function", {.show = "zzz"}},
        {sketch, "no-match truncated=20", "--ignore: no function", {.ignore = "zzz"}},
        {sketch, "no-match truncated=20", "--tagignore: no label", {.tag_ignore = "zzz"}},
        {{{{"f", MS(900)},
           {"[truncated];f", MS(500)},
           {"f", {-500, -500 * NS_PER_MS}, "pprof::base=true"},
           {"[truncated];f", {-500, -500 * NS_PER_MS}, "pprof::base=true"}}},
         "truncated=50"},
    };
    expect_warnings(cases, COUNT_OF(cases));
}

Test(warnings, of_a_recorders_counts_are_shares_of_the_whole_run)
{
    static const struct warning_case cases[] = {
        {{{{"f", MS(750)}}, {"sp.r.lost=200", "sp.s.lost=50"}}, "lost=25", "250 samples"},
        {{{{"f", MS(300)}, {"h", MS(700)}}, {"sp.r.throttled=3"}}, "throttled=3", "3 times", {"f"}},
        {{{{"f", MS(300)}, {"h", MS(700)}}, {"sp.r.assumed=100"}},
         "assumed=10",
         "100 samples",
         {"f"}},
        {{{{"f", MS(1000)}}, {"sp.r.throttled=300"}}, "throttled=100"},
        {{{{"f", {1000, 1000}}}, {"sp.r.throttled=3"}, "samples/count cycles/count"}, "throttled"},
        {{{{"f", {1, 8}, "bytes=8 rate=1"}}, {"sp.r.heap.rate=1", "sp.r.lost=9"}, HEAP}, ""},
        {{{{"f", MS(400)}, {"f", MS(100), "state=runnable"}, {"h", MS(500), "state=runnable"}},
          {"sp.r.inferred=200000000"},
          WALL},
         "inferred=20",
         "up to 20% of the total",
         {"f"}},
    };
    expect_warnings(cases, COUNT_OF(cases));
}

Test(warnings, stored_with_a_run_are_weighed_by_what_they_affect)
{
    static const struct warning_case cases[] = {
        {{{{"f", MS(300), RUN_R}, {"f", MS(700), RUN_S}}, {"sp.r.warning.cut=one"}}, "cut=30"},
        {{{{"f", MS(300), RUN_R}, {"f", MS(200), RUN_S}, {"f", MS(500), "run=t"}},
          {"sp.r.warning.cut=one", "sp.s.warning.cut=two"}},
         "cut=50",
         "one\n"},
        {{{{"f", MS(300), RUN_R}, {"h", MS(700), RUN_S}},
          {"sp.r.warning.cut=one", "sp.s.warning.cut=two"}},
         "cut",
         "two\n",
         {"h"}},
        {{{{"f", MS(300), RUN_S}}, {"sp.r.warning.cut=one"}}, "cut=0"},
        {{{{"f", MS(0)}}, {"sp.r.warning.rate=one"}}, "rate empty"},
        {{{{"f", MS(300), "state=running"}, {"f", MS(700), "state=sleeping"}},
          {"sp.r.warning.rate=a", "sp.r.warning.biased=b", "sp.r.warning.in-step=c"},
          WALL},
         "rate=30 biased=30 in-step=30"},
        {{{{"f", MS(100), RUN_R}, {"f", MS(900), RUN_S}}, {"sp.r.warning.rate=a"}}, "rate=10"},
        {{{{"f", MS(960)},
           {"[unsampled]", UNSAMPLED_MS(20)},
           {"[unsampled]", UNSAMPLED_MS(10), "cause=denied"},
           {"[unsampled]", UNSAMPLED_MS(10), "cause=lost"}},
          {"sp.r.warning.waits-hidden=a"},
          WALL},
         "waits-hidden=1"},
        {{{{"f", MS(300), "tid=1"}}, {"sp.r.warning.descendants=a"}},
         "(descendants)",
         "",
         {.tag_focus = "tid=1"}},
        {{{{"f", MS(300), "comm=a"}}, {"sp.r.warning.descendants=a"}},
         "descendants",
         "",
         {.tag_focus = "comm=a"}},
        {{{{"f", MS(300)}},
          {"sp.r.warning.heap-elsewhere=a", "sp.r.warning.heap-intervals=b",
           "sp.s.warning.heap-intervals=b"}},
         "(heap-elsewhere=0)"},
        {{{{"f", {1, 8}, "bytes=8 rate=1"}},
          {"sp.r.heap.rate=1", "sp.r.warning.heap-elsewhere=a", "sp.r.warning.rate=b",
           "sp.r.warning.heap-intervals=c"},
          HEAP},
         "heap-elsewhere (rate=0)"},
        {{{{"f", {1, 8}, "bytes=8 rate=1"}},
          {"sp.r.heap.rate=1", "sp.r.warning.heap-intervals=a", "sp.s.warning.heap-intervals=a"},
          HEAP},
         "heap-intervals"},
    };
    expect_warnings(cases, COUNT_OF(cases));
}

Test(warnings, about_binaries_weigh_the_stacks_that_pass_through_them)
{
    static const char *const cases[][4] = {
        {"sp.r.warning.binary=: /a is damaged", NULL, "binary=10"},
        {"sp.r.warning.binary=: /a/b is damaged; /a was not found", NULL, "binary=40"},
        {"sp.r.warning.binary=: /a/b is damaged", NULL, "binary=30"},
        {"sp.r.warning.binary=: /a is damaged; and 2 more files", NULL, "binary"},
        {"sp.r.warning.binary=: /c/a is damaged", NULL, "binary"},
        {"sp.r.warning.binary=: /a is damaged", "sp.s.warning.binary=: /a/b is gone", "binary=30",
         "gone"},
        {"sp.r.warning.binary=: /a is damaged", "sp.s.warning.binary=: /c is gone", "binary",
         "gone"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_warnings(
            &(struct warning_case){
                {{{"f in=/a;g in=/a;h", MS(100)}, {"k in=/a/b", MS(300)}, {"h", MS(600)}},
                 {cases[i][0], cases[i][1]}},
                cases[i][2],
                cases[i][3]},
            1);
}

Test(warnings, of_a_range_report_untimed_cost_and_the_time_resolution)
{
    SCOPED_PROFILE *profile = sketch_profile(&(struct sketch){
        {{"g", MS(500), RUN_R}}, {"sp.r.elapsed=1000000000", "sp.r.grain=4000000"}});
    sketch_add(profile, (struct sketched_sample){"f", MS(500), RUN_R},
               &(sp_moment){0, 0, 500000, 1}, 1);
    expect_warnings_of(profile, &(struct warning_case){.warnings = ""});
    expect_warnings_of(profile, &(struct warning_case){.warnings = "thinned untimed=50",
                                                       .words = "accurate to 4.00 ms",
                                                       .filters.time = "0.25:0.75"});
}

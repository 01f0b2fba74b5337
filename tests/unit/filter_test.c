/* Filters and patterns. The samples weigh powers of two, so a sum identifies its samples. */
#include "sketch.h"

#include "libsample/analysis/select/pattern.h"
#include "libsample/analysis/select/time_range.h"

#define FORTY_AS "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
#define RUNAWAY "(a*){200}$"

static void expect_total(const sp_profile *profile, struct filters filters, int64_t total,
                         bool matches)
{
    SCOPED(view_free) struct view view = {0};
    bool is_warned = false;
    assert_ok(view_open(&view, profile, &(struct view_options){{"samples"}, filters}));
    vec_each (warning, &view.warnings.list)
        is_warned |= equal(warning->code, "no-match");
    cr_expect(view.stacks.total == total && is_warned != matches, "%s leaves %" PRId64,
              filters.tag_focus ?: filters.tag_ignore ?: filters.time, view.stacks.total);
}

Test(label_filters, match_text_or_ranges_for_focus_and_ignore)
{
    static const struct {
        const char *filter;
        int64_t total;
    } cases[] = {
        {"comm=worker", 6}, {"comm=^worker$", 2},  {"comm=server,7", 5},   {"state=worker", 0},
        {"comm:server", 1}, {"worker,running", 2}, {"server,sleeping", 0}, {"comm=7", 4},
        {"7", 0},           {"4096", 6},           {"bytes=4096", 2},      {"bytes=4kb", 2},
        {"bytes=4kb:", 6},  {"bytes=:4kb", 3},     {"bytes=1025:2mb", 6},  {"bytes=4096zz", 0},
        {"tid=1:2:3", 0},   {"tid=:", 0},          {"delay=5000us", 1},    {"delay=1s:", 2},
        {"offset=:0", 4},   {"offset=-3", 4},
    };
    SCOPED_PROFILE *profile = sketch_profile(&(struct sketch){{
        {"f", {1}, "comm=server state=running tid=1 bytes=1024 delay=5ms"},
        {"f", {2}, "comm=worker state=running tid=2 bytes=4096 delay=2s"},
        {"f", {4}, "comm=worker7 state=sleeping tid=4096 bytes=2097152 offset=-3"},
        {"f", {8}},
    }});
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t total = cases[i].total;
        expect_total(profile, (struct filters){.tag_focus = cases[i].filter}, total, total);
        expect_total(profile, (struct filters){.tag_ignore = cases[i].filter}, 15 - total, total);
    }
    expect_total(profile, (struct filters){.tag_focus = "worker", .tag_ignore = "tid=2"}, 4, true);
}

Test(frame_filters, match_functions_files_and_libraries)
{
    static const struct sketch sketch = {{
        {"main;parse file=text.c>next;memcpy in=/lib/libc.so.6", {1}},
        {"main;? in=/opt/plugin.so", {2}},
        {"[truncated];clone in=/lib/libc.so.6;read in=/lib/libc.so.6", {4}},
        {"", {8}},
    }};
    static const struct {
        struct filters filters;
        const char *rows;
    } cases[] = {
        {{.focus = "next"}, "memcpy=1/1, main=0/1, next=0/1, parse=0/1"},
        {{.focus = "text.c", .hide = "parse"}, "memcpy=1/1, main=0/1, next=0/1"},
        {{.focus = "plugin"}, "plugin.so+0x100=2/2, main=0/2"},
        {{.focus = "main", .hide = "libc|plugin|next"}, "main=2/3, parse=1/1"},
        {{.focus = "^$"}, ""},
        {{.ignore = "libc"}, "[no stack]=8/8, plugin.so+0x100=2/2, main=0/2"},
        {{.ignore = "main", .hide = "main|clone|read"}, "[no stack]=8/8, [truncated]=4/4"},
        {{.show = "next"}, "next=1/1"},
        {{.show = "libc", .hide = "read"}, "clone=4/4, memcpy=1/1"},
        {{.mine = true, .ignore = "plugin"},
         "[outside your code]=8/8, [truncated]=4/4, next=1/1, main=0/1, parse=0/1"},
        {{.mine = true, .focus = "clone", .hide = "read"}, ""},
        {{.mine = true, .show = "libc"}, ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_rows(&sketch, (struct view_options){.filters = cases[i].filters}, cases[i].rows);
}

Test(frame_filters, keep_remaining_lines_and_addresses_distinct)
{
    static const struct sketch sketch = {{
        {"f line=1 at=0x110;g", {1}},
        {"f line=2 at=0x110;g", {2}},
        {"f line=2 at=0x120;g", {4}},
    }};
    expect_rows(&sketch, (struct view_options){{.granularity = BY_LINE}, {.hide = "^g$"}},
                "f=6/6, f=1/1");
    expect_rows(&sketch, (struct view_options){{.granularity = BY_ADDRESS}, {.hide = "^g$"}},
                "f=4/4, f=2/2, f=1/1");
}

Test(drop_frames, removes_exact_matches_and_their_callees_but_not_the_root)
{
    static const struct {
        const char *stack, *drop, *keep, *rows;
    } cases[] = {
        {"main;alloc;grow", "alloc", NULL, "main=1/1"},
        {"main;realloc;allocate", "alloc|new", NULL, "allocate=1/1, main=0/1, realloc=0/1"},
        {"main;alloc;f;alloc;g", "alloc", NULL, "main=1/1"},
        {"main;alloc(int)", "alloc", NULL, "main=1/1"},
        {"main;.alloc", "alloc", NULL, "main=1/1"},
        {"main;A::operator()(int)", "A::operator\\(\\)", NULL, "main=1/1"},
        {"main;f>alloc>g;h", "alloc", NULL, "f=1/1, main=0/1"},
        {"main;alloc>g;h", "alloc", NULL, "main=1/1"},
        {"alloc;alloc;f;alloc", "alloc", NULL, "f=1/1, alloc=0/1"},
        {"main;a1;a2", "a.", "a1", "a1=1/1, main=0/1"},
        {"main;a", "a|(", NULL, "a=1/1, main=0/1"},
        {"main;a;" FORTY_AS "b", "a|" RUNAWAY, NULL, FORTY_AS "b=1/1, a=0/1, main=0/1"},
        {"main;a", "a", "(", "a=1/1, main=0/1"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_rows(&(struct sketch){{{cases[i].stack, {1}}},
                                     .header = {.drop_frames = cases[i].drop,
                                                .keep_frames = cases[i].keep}},
                    (struct view_options){0}, cases[i].rows);
}

static sp_error *search(const char *text, const char *name, bool *matches)
{
    SCOPED(pattern_free) struct pattern pattern = {0};
    TRY(pattern_compile(&pattern, text));
    *matches = pattern_matches(&pattern, name);
    return pattern_check(&pattern);
}

Test(patterns, mean_what_they_mean_in_pprof)
{
    /* A pattern, a name that it matches, and one that it does not. */
    static const char *const cases[][3] = {
        {"ars", "parse", "pArse"},
        {"get[\\-_]value", "get-value", "get]value"},
        {"parse.+?$", "parser", "parse"},
        {"operator\\>", "operator>", "operator<"},
        {"\\<get", "f<get>", "ns::get"},
        {"\\bget\\b", "ns::get", "forget"},
        {"^[\\w-.]+$", "a-b.c", "a,b"},
        {"^[[:alpha:]\\d]+$", "f1", "f_"},
        {"^[^]\\d]$", "d", "]"},
        {"^[[.a.]]$", ".]", "a"},
        {"a{2}", "baa", "aba"},
        {"^a{,2}$", "a{,2}", "aa"},
        {"^\\Qa.\\E+$", "a..", "a.a."},
        {"^\\PL\\x41\\101$", "1AA", "aAA"},
        {"^\\v\\S\\s$", "\v\v ", "\n\v "},
        {"(?i)^BAD", "bad\xff", "good"},
        {"(?P<n>a)$", "a", "a\n"},
        {"f(char*)", "f(char*)", "f(char*) const"},
        {"(a+)+$", "a", FORTY_AS "b"},
        {"^bad\xff$", "bad\xff", "bad"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        bool first = false, second = true;
        assert_ok(search(cases[i][0], cases[i][1], &first));
        assert_ok(search(cases[i][0], cases[i][2], &second));
        cr_expect(first && !second, "%s", cases[i][0]);
    }
}

Test(patterns, that_pprof_rejects_match_only_an_equal_name)
{
    static const char *const invalid[] = {"(b)\\1",      "f(char**)", "operator++",
                                          "main.(*T).f", "A\\Http",   "a(?!b)",
                                          "a)(b",        "[[:<:]]a",  "[a"};
    for (size_t i = 0; i < COUNT_OF(invalid); i++) {
        bool matches = false;
        assert_fails(search(invalid[i], "a", &matches), "is not a valid pattern");
        assert_ok(search(invalid[i], invalid[i], &matches));
        cr_expect(matches, "%s", invalid[i]);
    }
}

Test(patterns, that_run_away_fail_but_long_alternations_work)
{
    SCOPED_TEXT names = {0};
    bool matches;
    for (int i = 0; i < 1000; i++)
        text_printf(&names, "%sf%d$", i ? "|" : "", i);
    assert_ok(search(text_string(&names), "ns::f999", &matches));
    cr_expect(matches);
    assert_fails(search(RUNAWAY, FORTY_AS "b", &matches), "too complex");
}

static bool matches_row(const char *text, struct row row)
{
    SCOPED(pattern_free) struct pattern pattern = {0};
    assert_ok(pattern_compile(&pattern, text));
    return pattern_matches_row(&pattern, &row);
}

Test(patterns, match_a_row_by_symbol_full_name_or_folded_name)
{
    struct row step = {"step (a.c)", "_Z4stepv.scope=one", "src/a.c", "/lib/x.so",
                       .plain_name = "step"},
               shared = {"min | least", "min", "", ""};
    cr_expect(matches_row("^step$", step) && matches_row("_Z4stepv", step) &&
              matches_row("step (a.c)", step));
    cr_expect(matches_row("step (one)", step) && matches_row("step (one, src/a.c, x.so)", step));
    cr_expect(!matches_row("_Z4step", step) && !matches_row("a.c", step) &&
              !matches_row("step (c/a.c)", step));
    cr_expect(!matches_row("step (two)", step) && !matches_row("step (a.c, y.so)", step));
    cr_expect(matches_row("^min$", shared) && matches_row("^least$", shared) &&
              !matches_row("^east$", shared));
}

Test(patterns, generated_for_a_row_match_only_that_row)
{
    SCOPED_TEXT text = {0};
    struct row row = {"a.b[1]::operator*(int|$)", "", "", ""}, longer = row, other = row;
    longer.name = "a.b[1]::operator*(int|$)::lambda";
    other.name = "axb[1]::operator*(int|$)";
    add_pattern_for(&text, &row);
    const char *pattern = text_string(&text);
    cr_expect(matches_row(pattern, row) && !matches_row(pattern, longer) &&
              !matches_row(pattern, other));
}

Test(patterns, that_match_nothing_suggest_three_similar_names)
{
    static const char *const cases[][2] = {
        {"^PARSE$", "; similar names: 'parse', 'parse_all', 'reparse_file'"},
        {"purse", "; similar names: 'purge', 'parse', 'parse_all'"},
        {"maxx", "; similar names: 'main'"},
        {"mxxx", ""},
    };
    SCOPED_PROFILE *profile = sketch_profile(&(struct sketch){
        {{"main;reparse_file;parse_all;purge;parse file=a.c;parse file=b.c", {1}}}});
    struct selection all = selection_of_all(profile);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_TEXT text = {0};
        describe_no_match(&text, cases[i][0], &all);
        cr_expect_str_eq(strchrnul(text_string(&text), ';'), cases[i][1]);
    }
}

Test(time_ranges, parse_units_and_format_rounded_outward)
{
    static const struct {
        const char *text;
        struct time_range range;
    } cases[] = {{".5:2m", {500000, 120000000}},
                 {"1600ns:1h", {2, 3600000000}},
                 {"0.0003:", {300, INT64_MAX}},
                 {":7ms", {0, 7000}}};
    struct time_range range;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_ok(time_range_parse(cases[i].text, &range));
        cr_expect(range.from_us == cases[i].range.from_us && range.to_us == cases[i].range.to_us,
                  "%s", cases[i].text);
    }
    assert_fails(time_range_parse("1:1000ms", &range), "does not end after it starts");
    assert_fails(time_range_parse(".:2", &range), "is not FROM:TO");
    cr_expect_str_eq(time_range_format(1999, 3001).text, "0.001:0.004");
    cr_expect_str_eq(time_range_format(2000, 3000).text, "0.002:0.003");
}

Test(time_ranges, divide_by_weight_and_spread_untimed_values_over_their_run)
{
    static const struct {
        const char *run, *range;
        int64_t total;
    } cases[] = {
        /* 300 over 0 to 100 ms, 100 at 150 ms, and 400 without a time in a run of 200 ms. */
        {"run=r", ":50ms", 150 + 100},
        {"run=r", "50ms:150ms", 150 + 200},
        {"run=r", "150ms:151ms", 100 + 2},
        {"run=r", "160ms:", 80},
        /* 10 over 900 to 1,000 ms, and 1,000 without a moment in a run of no stated length. */
        {"run=s", ":50ms", 50},
        {"run=s", "950ms:", 5 + 50},
    };
    SCOPED_PROFILE *profile = sketch_profile(
        &(struct sketch){{{"g", {1000}, "run=s"}}, .comments = {"sp.r.elapsed=200000000"}});
    sketch_add(profile, (struct sketched_sample){"f", {10}, "run=s"},
               &(sp_moment){0, 900000, 100000, 1}, 1);
    sketch_add(profile, (struct sketched_sample){"f", {800}, "run=r"},
               (sp_moment[]){{0, 0, 100000, 3}, {0, 150000, 0, 1}, {0, SP_NO_TIME, 0, 4}}, 3);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_total(profile, (struct filters){.tag_focus = cases[i].run, .time = cases[i].range},
                     cases[i].total, true);
    expect_total(profile, (struct filters){.time = "1001ms:"}, 0, false);
}

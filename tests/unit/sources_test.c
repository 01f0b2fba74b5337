/* Which file is used as a profile's source, and which of its lines are listed or embedded. */
#include "sketch.h"

#include "libsample/analysis/source/annotation.h"
#include "libsample/analysis/source/excerpts.h"
#include "libsample/analysis/source/listing.h"
#include "libsample/profile/source_digest.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static char folder[] = "/tmp/libsample-sources-XXXXXX";
static const struct source_paths no_paths;

static void write_file(const char *path, const char *text, size_t size)
{
    FILE *file = fopen(path, "w");
    cr_assert(file && fwrite(text, 1, size, file) == size && fclose(file) == 0);
}

/* Each folder has an a.c with the folder's name in it. */
static void make_folders(void)
{
    static const char *const names[] = {"src", "new", "newer", "root", "root/src", "binary"};
    cr_assert(mkdtemp(folder) && chdir(folder) == 0);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char path[32];
        snprintf(path, sizeof path, "%s/a.c", names[i]);
        cr_assert_eq(mkdir(names[i], 0700), 0);
        write_file(path, names[i], strlen(names[i]) + equal(names[i], "binary"));
    }
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void remove_folders(void)
{
    nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static void add_digest(sp_profile *profile, const char *path, const char *contents)
{
    SCOPED_TEXT comment = {0};
    SCOPED_MEMORY char *copy = strdup(contents);
    text_printf(&comment, "#sp.source=%016" PRIx64 ":%s",
                source_normalize(copy, &(size_t){strlen(copy)}), path);
    assert_ok(sp_profile_add_comment(profile, text_string(&comment)));
}

Test(sources, are_the_recorded_version_or_else_the_first_found, .init = make_folders,
     .fini = remove_folders)
{
    static const struct {
        const char *path, *folders[2], *sysroot, *recorded[2];
        bool is_for_sharing;
        const char *text, *warning;
    } cases[] = {
        {"src/a.c", .text = "src"},
        {"src/a.c", {"new", "newer"}, .text = "new"},
        {"/gone/src/a.c", {"root"}, .text = "root/src"},
        {"src/a.c", .sysroot = "root", .text = "root/src"},
        {"src/a.c", {"binary"}, .text = "src"},
        {"src/a.c", {"new", "newer"}, .recorded = {"newer"}, .text = "newer"},
        {"src/a.c", {"new"}, .recorded = {"src"}, .text = "src"},
        {"src/a.c", {"new"}, .recorded = {"lost"}, .text = "new", .warning = "new/a.c has changed"},
        {"src/a.c", .recorded = {"src", "lost"}, .text = "src", .warning = "src/a.c has changed"},
        {"src/b.c", .warning = "src/b.c was not found"},
        {"src/a.c", .is_for_sharing = true, .warning = "src/a.c was left out"},
        {"src/a.c", .recorded = {"src"}, .is_for_sharing = true, .text = "src"},
        {"src/a.c", .recorded = {"lost"}, .is_for_sharing = true, .warning = "so it was left out"},
        {"src/a.c", {"new"}, .is_for_sharing = true, .text = "new"},
        {"../newer/a.c", {"new"}, .is_for_sharing = true, .text = "new"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_PROFILE *profile = sketch_profile(&(struct sketch){0});
        SCOPED_MEMORY string_vec folders = {0};
        SCOPED_WARNINGS warnings = {0};
        add_digest(profile, "other/src/a.c", "src");
        for (size_t at = 0; at < 2; at++) {
            if (cases[i].folders[at])
                assert_ok(vec_push(&folders, cases[i].folders[at]));
            if (cases[i].recorded[at])
                add_digest(profile, cases[i].path, cases[i].recorded[at]);
        }
        struct source_paths paths = {folders, cases[i].sysroot, cases[i].is_for_sharing};
        SCOPED(sources_free) struct sources sources = {.profile = profile, .paths = &paths};
        const struct source_text *text;
        assert_ok(sources_get(&sources, cases[i].path, &text));
        assert_ok(warn_of_sources(&warnings, &sources));
        cr_expect_str_eq(source_line(text, 1) ?: "", cases[i].text ?: "", "case %zu", i);
        cr_assert_eq(warnings.list.count, cases[i].warning != NULL, "case %zu", i);
        vec_each (warning, &warnings.list)
            cr_expect(strstr(warning->message, cases[i].warning), "%s", warning->message);
    }
}

Test(sources, that_are_embedded_come_first_and_still_report_changes, .init = make_folders,
     .fini = remove_folders)
{
    static const char *const asked[] = {"new/a.c", "", "x.c", "y.c", "z.c", "src/a.c"};
    SCOPED_PROFILE *profile =
        sketch_profile(&(struct sketch){.comments = {"#sp.source=stale:src/a.c"}});
    SCOPED(sources_free) struct sources sources = {.profile = profile, .paths = &no_paths};
    SCOPED_WARNINGS warnings = {0};
    const struct source_text *text;
    assert_ok(sp_profile_add_source(profile, &(sp_source){"src/a.c", 7, "seven\neight\n"}));
    assert_ok(sp_profile_add_source(profile, &(sp_source){"src/a.c", 2, "two\n"}));
    for (size_t i = 0; i < COUNT_OF(asked); i++)
        assert_ok(sources_get(&sources, asked[i], &text));
    cr_expect(!source_line(text, 1) && !source_line(text, 3) && !source_line(text, 9));
    cr_expect(equal(source_line(text, 2), "two") && equal(source_line(text, 8), "eight"));
    assert_ok(warn_of_sources(&warnings, &sources));
    cr_assert_eq(warnings.list.count, 2);
    cr_expect_str_eq(warnings.list.items[0].code, "source-changed");
    cr_expect_str_eq(warnings.list.items[1].message, "x.c and 2 more source files were not found");
}

/* a.c and b.h have 50 lines, and the 40th closes a function. */
static sp_profile *profile_with_source(const char *stack)
{
    sp_profile *profile = sketch_profile(&(struct sketch){{{stack, MS(1)}}});
    SCOPED_TEXT text = {0};
    for (int line = 1; line <= 50; line++)
        text_add(&text, line == 40 ? "}\n" : "work();\n");
    assert_ok(sp_profile_add_source(profile, &(sp_source){"a.c", 1, text_string(&text)}));
    assert_ok(sp_profile_add_source(profile, &(sp_source){"b.h", 1, text_string(&text)}));
    return profile;
}

Test(excerpts, run_from_a_functions_start_to_three_lines_past_its_samples)
{
    static const char *const cases[][2] = {
        {"f file=a.c start=5 line=20", "a.c:5-23 "},
        {"f file=a.c line=20", "a.c:17-23 "},
        {"f file=a.c start=30 line=20", "a.c:17-23 "},
        {"f file=a.c line=2;g file=a.c line=49", "a.c:1-5 a.c:46-50 "},
        {"f file=a.c line=10;g file=a.c line=17;h file=a.c line=25", "a.c:7-20 a.c:22-28 "},
        {"f file=a.c start=5 line=30;g file=a.c start=10 line=12", "a.c:5-33 "},
        {"f file=b.h line=10>g file=a.c line=10", "a.c:7-13 b.h:7-13 "},
        {"f file=a.c line=51;g file=a.c start=5", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_PROFILE *profile = profile_with_source(cases[i][0]);
        SCOPED(sources_free) struct sources sources = {.profile = profile, .paths = &no_paths};
        SCOPED_MEMORY excerpt_vec excerpts = {0};
        SCOPED_TEXT seen = {0};
        struct selection all = selection_of_all(profile);
        assert_ok(excerpts_find(&sources, &all, &excerpts));
        vec_each (excerpt, &excerpts)
            text_printf(&seen, "%s:%" PRId64 "-%" PRId64 " ", excerpt->source->path,
                        excerpt->first_line, excerpt->last_line);
        cr_expect_str_eq(text_string(&seen), cases[i][1]);
    }
}

Test(excerpts, are_embedded_once_and_name_each_file_once, .init = make_folders,
     .fini = remove_folders)
{
    static const char lines[] = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";
    write_file("c.c", lines, strlen(lines));
    SCOPED_PROFILE *profile = profile_with_source(
        "f file=c.c start=1 line=1;g file=c.c start=8 line=8;h file=a.c line=1");
    SCOPED(sources_free) struct sources sources = {.profile = profile, .paths = &no_paths};
    SCOPED_MEMORY string_vec files = {0};
    assert_ok(excerpts_embed(&sources, profile, &files));
    cr_assert(sp_profile_source_count(profile) == 4 && files.count == 1);
    sp_source first = sp_profile_source(profile, 2), second = sp_profile_source(profile, 3);
    cr_expect(first.first_line == 1 && equal(first.text, "1\n2\n3\n4\n"));
    cr_expect(second.first_line == 8 && equal(second.text, "8\n9\n"));
}

Test(listings, run_from_a_functions_start_to_its_closing_brace)
{
    static const char *const cases[][2] = {
        {"f file=a.c start=35 line=39", "35 36 37 38 39* 40 "},
        {"f file=a.c start=1 line=13", "1 2 3 4 5 6 7 8 9 10 11 12 13* 14 15 16 "},
        {"f file=a.c start=1 line=14", "1 2 3 ... 11 12 13 14* 15 16 17 "},
        {"f file=a.c start=38;f file=a.c start=38 line=40", "0* 38 39 40* "},
        {"f file=a.c start=39 line=40;f file=b.h line=49", "39 40* 46 47 48 49* 50 "},
        {"f file=/gone.c start=1 line=2;f file=/gone.c start=1 line=30", "2* 30* "},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_PROFILE *profile = profile_with_source(cases[i][0]);
        SCOPED(sources_free) struct sources sources = {.profile = profile, .paths = &no_paths};
        SCOPED(view_free) struct view view = {0};
        SCOPED(annotation_free) struct annotation annotation = {0};
        SCOPED_TEXT seen = {0};
        assert_ok(view_open(&view, profile, &(struct view_options){0}));
        assert_ok(annotation_query(&view.stacks, (struct annotation_request){"f", 1},
                                   &view.warnings, &annotation));
        const struct annotated_function *function = annotation.functions.items;
        for (const struct line_total *next = function->first; next < function->end;) {
            SCOPED(listing_free) struct listing listing = {0};
            assert_ok(listing_query(&sources, &view.stacks.rows.items[function->row], &next,
                                    function->end, &listing));
            vec_each (line, &listing.rows)
                text_printf(&seen,
                            line->is_gap  ? "... "
                            : line->total ? "%d* "
                                          : "%d ",
                            (int)line->number);
        }
        cr_expect_str_eq(text_string(&seen), cases[i][1]);
    }
}

Test(annotations, choose_the_hot_functions_that_have_lines)
{
    static const struct {
        struct sketch sketch;
        struct annotation_request request;
        const char *chosen; /* and then the warning, if any */
    } cases[] = {
        {{{{"f line=1", MS(981)}, {"g line=1", MS(10)}, {"h line=1", MS(9)}}},
         {NULL, 5, true},
         "f g "},
        {{{{"m line=1;f line=1", MS(991)}, {"h line=1", MS(9)}}}, {NULL, 5}, "f h "},
        {{{{"[kernel]", MS(991)}, {"h line=1", MS(9)}}}, {NULL, 5, true}, "h "},
        {{{{"m line=1;f line=1", MS(991)}}}, {"^[fm]$", 5}, "f m "},
        {{{{"f line=1", MS(951)}, {"g", MS(49)}}}, {NULL, 5}, "f "},
        {{{{"f line=1", MS(900)}, {"g", MS(50)}, {"h", MS(50)}}},
         {NULL, 5},
         "f g in /bin/prog has no line numbers"},
        {{{{"g in=[jit]", MS(1)}, {"[kernel]", MS(99)}}},
         {NULL, 5},
         "g in [jit] has no line numbers(jit-lines)"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_PROFILE *profile = sketch_profile(&cases[i].sketch);
        SCOPED(stacks_free) struct stacks stacks = {0};
        SCOPED_WARNINGS warnings = {0};
        SCOPED(annotation_free) struct annotation annotation = {0};
        SCOPED_TEXT seen = {0};
        assert_ok(stacks_build(profile, &(struct stack_options){0}, &stacks));
        assert_ok(annotation_query(&stacks, cases[i].request, &warnings, &annotation));
        vec_each (function, &annotation.functions)
            text_printf(&seen, "%s ", stacks.rows.items[function->row].name);
        vec_each (warning, &warnings.list)
            text_printf(&seen, warning->cause ? "%s(%s)" : "%s", warning->message, warning->cause);
        cr_expect_str_eq(text_string(&seen), cases[i].chosen);
    }
}

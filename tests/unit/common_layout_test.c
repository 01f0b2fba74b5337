/* How the tools lay out names, tables, strips and records. */
#include "support.h"

#include "tools/common/records.h"
#include "tools/common/shorten.h"
#include "tools/common/table.h"
#include "tools/views/strips.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#define ALPHABET "abcdefghijklmnopqrstuvwxyz"

static char written[4096];

static struct terminal capture(size_t width)
{
    return (struct terminal){fmemopen(written, sizeof written, "w"), width, false};
}

static void expect_written(const struct terminal *terminal, const char *expected)
{
    cr_assert_eq(fclose(terminal->stream), 0);
    cr_expect_str_eq(written, expected);
}

Test(layout, a_name_loses_its_least_informative_parts_first)
{
    static const struct {
        const char *name;
        size_t width;
        const char *shown;
    } cases[] = {
        {"(anonymous namespace)::f(int)", 29, "(anonymous namespace)::f(int)"},
        {"(anonymous namespace)::f(int)", 28, "f(int)"},
        {"map<int, vector<int>>::at(int, char)", 36, "map<int, vector<int>>::at(int, char)"},
        {"map<int, vector<int>>::at(int, char)", 23, "map<...>::at(int, char)"},
        {"map<int, vector<int>>::at(int, char)", 22, "map<...>::at(...)"},
        {"f<long long>::operator<<(int)", 25, "f<...>::operator<<(int)"},
        {"f<&A::operator> >::operator->()", 25, "f<...>::operator->()"},
        {"<Vec<long long> as Drop>::drop", 29, "<Vec<...> as Drop>::drop"},
        {"abc(long long)::g()", 18, "abc(...)::g()"},
        {"abcdef<long>::ghijklm(int)", 20, "abcdef<...>::ghijklm"},
        {"abcdefghijklmnop<long>::g(int)", 20, "abcdefghijklmnop::g"},
        {"example.org/a/scrape.(*loop).run", 24, ".../scrape.(*loop).run"},
        {ALPHABET, 12, "abc...uvwxyz"},
        {ALPHABET " (a.c)", 20, "abc...stuvwxyz (a.c)"},
        {ALPHABET " (g(x))", 21, "abc...stuvwxyz (g(x))"},
        {"f (" ALPHABET ")", 22, "f (abcde...qrstuvwxyz)"},
        {ALPHABET " (" ALPHABET ")", 30, "abcde...qrstuvwxyz (ab...wxyz)"},
        {"一二三四五六七八九十", 10, "一...九十"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_TEXT text = {0};
        text_add(&text, "> ");
        add_shortened(&text, cases[i].name, cases[i].width);
        cr_expect_str_eq(text_string(&text) + 2, cases[i].shown);
    }
    cr_expect_eq(display_width("e\u0301\u00e9一"), 4);
}

static void expect_table(struct table *table, size_t width, const char *expected)
{
    SCOPED_MEMORY table_line_vec lines = {0};
    SCOPED_TEXT text = {0};
    assert_ok(table_lay_out(table, width, &lines));
    vec_each (line, &lines)
        text_printf(&text, "%s\n", line->text);
    cr_expect_str_eq(text_string(&text), expected);
}

Test(layout, a_narrow_table_drops_its_optional_columns_and_then_its_details)
{
    static const struct column columns[] = {{"self", COLUMN_NUMBER},
                                            {"error", COLUMN_DETAIL},
                                            {"name", COLUMN_NAME},
                                            {NULL, COLUMN_WORD},
                                            {"where", COLUMN_OPTIONAL}};
    SCOPED_TABLE(table, columns);
    table_row(&table, STYLE_NONE);
    table_cell(&table, 0, "1");
    table_cell(&table, 0, "22");
    table_cell(&table, 0, "0123456789ABCD" ALPHABET);
    table_cell(&table, 0, "hidden");
    table_cell(&table, 0, "a.c:1");
    expect_table(&table, 56,
                 "self  error  name                                  where\n"
                 "   1     22  0123456789A...efghijklmnopqrstuvwxyz  a.c:1\n");
    expect_table(&table, 55, "self  error  name\n   1     22  0123456789ABCD" ALPHABET "\n");
    expect_table(&table, 35, "self  error  name\n   1     22  012345...nopqrstuvwxyz\n");
    expect_table(&table, 34, "self  name\n   1  01234567...jklmnopqrstuvwxyz\n");
}

static const struct column name_and_place[] = {{"name", COLUMN_NAME}, {"where", COLUMN_WORD}};

Test(layout, names_that_shorten_alike_show_their_difference_or_a_number_and_a_deep_indent_gives_way)
{
    static const char *const names[] = {"f(first, argument)", "f(other, argument)",
                                        "f(first, argument)", "f(other, parameter)"};
    SCOPED_TABLE(table, name_and_place);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        table_row(&table, STYLE_NONE);
        table_cell(&table, 0, names[i]);
    }
    table_row(&table, STYLE_NONE);
    table_cell(&table, 30, "g");
    table_cell(&table, 0, "a.c");
    table_row(&table, STYLE_NONE);
    table_cell(&table, 30, ALPHABET);
    table_cell(&table, 0, "c.so");
    expect_table(
        &table, 23,
        "name              where\nf(...) [first]\nf(...) [other]\nf(...) [first]\nf(...) #2\n"
        "               g  a.c\n"
        "        a...wxyz  c.so\n");
}

Test(layout, commands_that_differ_only_inside_a_long_word_stay_apart)
{
    static const struct column columns[] = {{"command", COLUMN_COMMAND}};
    static const char *const commands[] = {
        "xz --keep -1 data/left/" ALPHABET, "xz --keep -1 data/right/" ALPHABET,
        "xz --keep -3 data/left/" ALPHABET, "xz --keep -3 data/right/" ALPHABET};
    SCOPED_TABLE(table, columns);
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        table_row(&table, STYLE_NONE);
        table_cell(&table, 0, commands[i]);
    }
    expect_table(&table, 44,
                 "command\nxz ... -1 d...defghijklmnopqrstuvwxyz [left]\n"
                 "xz ... -1 d...efghijklmnopqrstuvwxyz [right]\n"
                 "xz ... -3 d...defghijklmnopqrstuvwxyz [left]\n"
                 "xz ... -3 d...efghijklmnopqrstuvwxyz [right]\n");
}

Test(layout, a_pipe_gets_a_very_long_name_whole_and_in_its_column)
{
    SCOPED_TABLE(table, name_and_place);
    table_row(&table, STYLE_NONE);
    table_cell(&table, 9, ALPHABET ALPHABET);
    table_cell(&table, 0, "a|b");
    char expected[200];
    snprintf(expected, sizeof expected, "%-60s  where\n%9s%s  a|b\n", "name", "",
             ALPHABET ALPHABET);
    expect_table(&table, SIZE_MAX, expected);
}

Test(layout, code_has_tab_stops_and_is_cut_at_its_end_and_markdown_aligns_numbers_right)
{
    static const struct column columns[] = {
        {"n", COLUMN_NUMBER}, {"e", COLUMN_DETAIL}, {"code", COLUMN_CODE}};
    SCOPED_TABLE(table, columns);
    table_row(&table, STYLE_NONE);
    table_cell(&table, 0, "1");
    table_cell(&table, 0, "2");
    table_code(&table, "\ta\tb|" ALPHABET, 0);
    expect_table(&table, 30, "n  e  code\n1  2      a   b|abcdefghijklmn\n");
    struct terminal terminal = capture(SIZE_MAX);
    assert_ok(table_print_markdown(&table, terminal.stream));
    expect_written(&terminal,
                   "| n | e | code |\n|---:|---:|---|\n| 1 | 2 |     a   b\\|" ALPHABET " |\n\n");
}

Test(layout, prose_wraps_between_words_and_a_style_ends_with_its_line)
{
    struct terminal terminal = capture(10);
    print_line(&terminal, STYLE_HOT, "one %s three abcdefghijklm \033", "second");
    terminal.has_colour = true;
    for (enum style style = STYLE_BOLD; style < STYLE_GOOD; style++)
        set_style(&terminal, style);
    print_line(&terminal, STYLE_GOOD, "end");
    expect_written(&terminal, "one second\nthree\nabcdefghij\nklm \\x1b\n"
                              "\033[1m\033[2m\033[1;31m\033[33m\033[32mend\033[0m\n");
    cr_expect(style_for_share(10) == STYLE_HOT && style_for_share(9.9) == STYLE_WARM);
    cr_expect(style_for_share(2) == STYLE_WARM && style_for_share(1.9) == STYLE_NONE);
}

Test(layout, a_terminals_own_width_comes_before_the_environments)
{
    static const struct {
        unsigned short own_width;
        const char *columns, *no_colour, *kind;
        size_t width;
        bool has_colour;
    } cases[] = {
        {100, "50", "", "xterm", 100, true},
        {0, "50", "1", "xterm", 50, false},
        {0, "", "", "dumb", 80, false},
        {5, "", "", "xterm", 20, true},
    };
    FILE *stream = fdopen(posix_openpt(O_RDWR | O_NOCTTY), "w");
    cr_assert_not_null(stream);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ioctl(fileno(stream), TIOCSWINSZ, &(struct winsize){.ws_col = cases[i].own_width});
        setenv("COLUMNS", cases[i].columns, 1);
        setenv("NO_COLOR", cases[i].no_colour, 1);
        setenv("TERM", cases[i].kind, 1);
        struct terminal terminal = terminal_of(stream);
        cr_expect(terminal.width == cases[i].width && terminal.has_colour == cases[i].has_colour,
                  "case %zu", i);
    }
    fclose(stream);
}

static void expect_records(bool is_json, const char *expected)
{
    static const double reals[] = {-1.0625, 0.9996, -0.0, 1e12 + 0.25, NAN, INFINITY};
    struct terminal terminal = capture(SIZE_MAX);
    struct records records = records_begin(terminal.stream, is_json, "a,bb,c,d");
    record_text(&records, "x,y");
    record_integer(&records, INT64_MIN);
    for (size_t i = 0; i < COUNT_OF(reals); i++)
        record_real(&records, reals[i]);
    if (is_json)
        json_finish(terminal.stream, &(struct warnings){0});
    expect_written(&terminal, expected);
}

Test(layout, records_round_to_thousandths_and_have_no_value_for_what_is_not_finite)
{
    expect_records(false,
                   "a,bb,c,d\n\"x,y\",-9223372036854775808,-1.063,1.000\n0,1000000000000,,\n");
    expect_records(
        true,
        "\"rows\": [\n"
        "  {\"a\": \"x,y\", \"bb\": -9223372036854775808, \"c\": -1.063, \"d\": 1.000},\n"
        "  {\"a\": 0, \"bb\": 1000000000000, \"c\": null, \"d\": null}],\n \"warnings\": []}\n");
}

Test(layout, running_and_waiting_each_have_26_letters_and_a_mostly_empty_cell_is_a_dot)
{
    struct legend_entry legend[56];
    char symbols[2][COUNT_OF(legend) / 2 + 1] = {0};
    struct activity activity = {.legend = {legend, COUNT_OF(legend)}, .cell_us = 1000};
    for (uint32_t key = 0; key < COUNT_OF(legend); key++) {
        legend[key] = (struct legend_entry){.is_wait = key % 2};
        symbols[key % 2][key / 2] = symbol_of_key(&activity, key);
    }
    cr_expect_str_eq(symbols[0], "ABCDEFGHIJKLMNOPQRSTUVWXYZ**");
    cr_expect_str_eq(symbols[1], ALPHABET "--");
    cr_expect(style_of_key(&activity, 0) == STYLE_HOT && style_of_key(&activity, 1) == STYLE_DIM);
    struct strip strip = {.cells = (struct cell[]){{NO_ID, 0}, {0, 199999}, {0, 200000}}};
    for (size_t cell = 0; cell < 3; cell++) {
        cr_expect_eq(symbol_of_cell(&activity, &strip, cell, (sp_metric){"", "nanoseconds"}),
                     " .A"[cell]);
        cr_expect_eq(symbol_of_cell(&activity, &strip, cell, (sp_metric){"", "count"}),
                     " AA"[cell]);
    }
}

Test(layout, an_axis_has_round_ticks_at_least_ten_cells_apart)
{
    static const struct {
        struct activity activity;
        const char *axis;
    } cases[] = {
        {{.width = 26, .cell_us = 1000}, "|0.00s    |0.01s    |0.02s"},
        {{.width = 25, .cell_us = 1000}, "|0.00s    |0.01s"},
        {{.width = 25, .cell_us = 2000}, "|0.00s    |0.02s"},
        {{.width = 25, .cell_us = 4000}, "|0.00s      |0.05s"},
        {{.width = 25, .cell_us = 6000}, "|0.0s           |0.1s"},
        {{.width = 25, .cell_us = 1e6}, "|0s       |10s      |20s"},
        {{.width = 25, .cell_us = 1000, .start_us = 13000}, "       |0.02s    |0.03s"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_TEXT line = {0};
        text_add(&line, "> ");
        add_axis(&line, &cases[i].activity);
        cr_expect_str_eq(text_string(&line) + 2, cases[i].axis);
    }
}

Test(layout, a_strips_label_gives_up_a_thread_id_but_not_a_count_of_threads)
{
    const struct lane lane = {.pid = 1, .tid = 123};
    const struct {
        struct strip strip;
        const char *label;
    } cases[] = {
        {{&lane, "abcdefgh", 1}, "abcdefgh 123"},
        {{&lane, "abcdefghi", 1}, "abcdefghi   "},
        {{&lane, ALPHABET, 2}, "ab...wxyz x2"},
        {{&lane, "a", 3, .is_mixed = true}, "[others] x3 "},
        {{&lane, "一\n", 1}, "一\\x0a 123  "},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_TEXT line = {0};
        text_add(&line, "> ");
        add_strip_label(&line, &cases[i].strip, 12);
        cr_expect_str_eq(text_string(&line) + 2, cases[i].label);
    }
}

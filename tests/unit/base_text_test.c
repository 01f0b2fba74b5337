/* Characters, numbers, lines and paths. */
#include "support.h"

#include "libsample/base/escape.h"
#include "libsample/base/lines.h"
#include "libsample/base/path.h"

Test(text, utf8_of_each_length_is_written_and_read)
{
    static const struct {
        uint32_t code_point;
        const char *bytes;
    } cases[] = {
        {0x7f, "\x7f"},
        {0x80, "\xc2\x80"},
        {0x7ff, "\xdf\xbf"},
        {0x800, "\xe0\xa0\x80"},
        {0xd7ff, "\xed\x9f\xbf"},
        {0xe000, "\xee\x80\x80"},
        {0xffff, "\xef\xbf\xbf"},
        {0x10000, "\xf0\x90\x80\x80"},
        {0x10ffff, "\xf4\x8f\xbf\xbf"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_TEXT text = {0};
        const char *at = cases[i].bytes;
        text_add_utf8(&text, cases[i].code_point);
        cr_expect_str_eq(text_string(&text), cases[i].bytes);
        cr_expect(utf8_next(&at) == cases[i].code_point && !*at, "case %zu", i);
    }
}

Test(text, invalid_utf8_is_skipped_one_byte_at_a_time)
{
    static const char *const cases[] = {
        "\xbf\xbf",     "\xc1\xbf",         "\xe0\x9f\xbf",     "\xf0\x8f\xbf\xbf", "\xed\xa0\x80",
        "\xed\xbf\xbf", "\xf4\x90\x80\x80", "\xf8\x90\x80\x80", "\xe2\x82",         "\xc3\xc3",
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *at = cases[i];
        cr_expect(utf8_next(&at) == UTF8_INVALID && at == cases[i] + 1, "case %zu", i);
    }
}

Test(text, control_characters_include_those_that_break_or_reorder_a_line)
{
    static const uint32_t ranges[][2] = {
        {0, 0x1f}, {0x7f, 0x9f}, {0x2028, 0x202e}, {0x2066, 0x2069}, {0xfffe, 0xffff}};
    for (size_t i = 0; i < COUNT_OF(ranges); i++) {
        cr_expect(is_control(ranges[i][0]) && is_control(ranges[i][1]), "range %zu", i);
        cr_expect(!is_control(ranges[i][0] - 1) && !is_control(ranges[i][1] + 1), "range %zu", i);
    }
}

Test(escape, each_kind_escapes_all_its_special_characters_and_no_others)
{
    static const struct {
        enum escape kind;
        const char *name, *escaped;
    } cases[] = {
        {ESCAPE_PLAIN, "<a \"b\" \\>\x7f", "<a \"b\" \\>\\x7f"},
        {ESCAPE_JSON, "<&>\u2028\u00e9", "\"<&>\\u2028\u00e9\""},
        {ESCAPE_SCRIPT, "\"\\&\t", "\"\\\"\\\\\\u0026\\u0009\""},
        {ESCAPE_CSV, "+1", "'+1"},
        {ESCAPE_CSV, "-1", "'-1"},
        {ESCAPE_CSV, " @a", "' @a"},
        {ESCAPE_CSV, "=a,b", "\"'=a,b\""},
        {ESCAPE_CSV, "a;b", "\"a;b\""},
        {ESCAPE_CSV, "a\"b", "\"a\"\"b\""},
        {ESCAPE_CSV, "a-b\n", "a-b\\x0a"},
        {ESCAPE_CSV, "", ""},
        {ESCAPE_XML, "=\"\\", "=&#34;\\"},
        {ESCAPE_MARKDOWN, "\\`_[]~#$!", "\\\\\\`\\_\\[\\]\\~\\#\\$\\!"},
        {ESCAPE_MARKDOWN, "<>&@(a)", "&#60;&#62;&#38;&#64;(a)"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_TEXT text = {0};
        text_add_escaped(&text, cases[i].name, cases[i].kind);
        cr_expect_str_eq(text_string(&text), cases[i].escaped);
    }
}

Test(text, a_shell_word_is_quoted_if_a_shell_would_change_it)
{
    static const char *const cases[][2] = {
        {"aZ9_-+=/.,:@%", "aZ9_-+=/.,:@%"}, {"", "''"}, {"it's", "'it'\\''s'"}};
    SCOPED_TEXT text = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        text_truncate(&text, 0);
        text_add_shell_word(&text, cases[i][0]);
        cr_expect_str_eq(text_string(&text), cases[i][1]);
    }
    for (const char *special = " \t\n!\"#$&()*;<>?[\\]`{|}~"; *special; special++) {
        text_truncate(&text, 0);
        text_add_shell_word(&text, (char[]){*special, '\0'});
        cr_expect_str_eq(text_string(&text), ((char[]){'\'', *special, '\'', '\0'}));
    }
}

Test(text, a_number_ends_at_its_last_digit_and_may_not_overflow)
{
    uint64_t value;
    const char *at = "18446744073709551615a";
    cr_expect(parse_decimal(&at, &value) && value == UINT64_MAX && equal(at, "a"));
    at = "09afAFg";
    cr_expect(parse_hex(&at, &value) && value == 0x09afaf && equal(at, "g"));
    static const char *const refused[] = {"18446744073709551616", "99999999999999999999", "", ":",
                                          "-1"};
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        at = refused[i];
        cr_expect(!parse_decimal(&at, &value) && at == refused[i], "%s", refused[i]);
    }
    char digits[] = "?????";
    format_hex(digits, (const uint8_t[]){0x0f, 0xa9}, 2);
    cr_expect_str_eq(digits, "0fa9");
}

Test(text, lines_accept_any_ending_and_drop_boms_and_trailing_blanks)
{
    static const char raw[] = "\ufeffone \t\r\ntwo\rthree\r\r\n\n nul\0here\n\ufeffsix\r\rlast\x1a";
    static const char *const expected[] = {"one", "two", "three", "", " nul", "six", "", "last"};
    SCOPED_MEMORY byte_vec text = {0};
    assert_ok(copy_text((struct bytes){(const uint8_t *)raw, sizeof raw - 1}, &text));
    cr_assert_eq(text.count, sizeof raw - 1 - strlen("\ufeff"));
    struct lines lines = lines_of(&text);
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        const char *line = lines_next(&lines);
        cr_expect_str_eq(line, expected[i]);
        cr_expect(lines.number == i + 1 && lines.has_nul == (i == 4), "line %zu", i + 1);
    }
    cr_expect_null(lines_next(&lines));
}

Test(text, next_line_drops_carriage_returns_and_returns_an_unterminated_line)
{
    char text[] = "one \r\r\n\nlast", *rest = text;
    static const char *const expected[] = {"one ", "", "last"};
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        const char *line = next_line(&rest);
        cr_expect_str_eq(line, expected[i]);
    }
    cr_expect_null(next_line(&rest));
}

Test(path, normalizing_keeps_leading_parent_components_and_dotfiles)
{
    static const char *const cases[][2] = {
        {"../../a/../b", "../../b"},
        {"a/../../../b", "../../b"},
        {"a/b/../../c/", "c"},
        {".a/..b/...", ".a/..b/..."},
        {"/nowhere/../nor-here", "/nor-here"},
        /* The link leads to /proc/PID/task/TID, and ".." goes on from there. */
        {"/proc/thread-self/../../../version", "/proc/version"},
    };
    char normal[PATH_MAX];
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_expect_str_eq(path_normalize(cases[i][0], normal), cases[i][1]);
}

Test(path, is_split_at_its_last_slash_and_formatted_only_if_it_fits)
{
    char path[PATH_MAX];
    cr_expect(folder_length("a") == 0 && folder_length("/a") == 1 && folder_length("a/b/c") == 4);
    cr_expect(equal(base_name("a/b/c"), "c") && equal(base_name("/"), "/"));
    cr_expect(ends_with(".old", ".old") && !ends_with("old", ".old"));
    cr_expect(path_format(path, "%*s", PATH_MAX - 1, "") &&
              !path_format(path, "%*s", PATH_MAX, ""));
}

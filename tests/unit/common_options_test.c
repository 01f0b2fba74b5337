/* How the tools read their command lines, and print messages. */
#include "support.h"

#include "tools/common/messages.h"
#include "tools/common/view_options.h"

#include <criterion/redirect.h>
#include <errno.h>
#include <getopt.h>
#include <stdio.h>

static struct {
    uint64_t count;
    double percent, real;
    int choice;
    bool flag;
    const char *text;
    string_vec list;
    id_vec pids;
    struct view_options view;
    char words[256], *argv[32], **operands;
} given;

/* `_` stands for a space inside a word. */
static sp_error *parse(const char *words, bool stops_at_operand)
{
    SCOPED(command_line_free) struct command_line line = {.stops_at_operand = stops_at_operand};
    const struct option_spec specs[] = {
        {OPTION_COUNT, 'n', "count", "N", &given.count, "", 1, 0x1p31},
        {OPTION_REAL, 0, "percent", "PERCENT", &given.percent, "", 0, 100},
        {OPTION_REAL, 0, "real", "SECONDS", &given.real, "", 0, 1e6},
        {OPTION_CHOICE, 0, "choice", "perf-script|perf|gmon", &given.choice},
        {OPTION_FLAG, 'f', "flag", NULL, &given.flag},
        {OPTION_TEXT, 't', "text", "TEXT", &given.text},
        {OPTION_LIST, 0, "list", "TEXT", &given.list},
        {OPTION_PIDS, 'p', "pid", "PID", &given.pids},
    };
    vec_free(&given.list);
    vec_free(&given.pids);
    memset(&given, 0, sizeof given);
    snprintf(given.words, sizeof given.words, "tool %s", words);
    int argc = 0;
    for (char *rest = given.words; rest;)
        given.argv[argc++] = strsep(&rest, " ");
    for (char *space; (space = memchr(given.words, '_', sizeof given.words));)
        *space = ' ';
    optind = 0;
    TRY(declare_options(&line, specs));
    TRY(declare_view_options(&line, &given.view));
    TRY(command_line_parse(&line, argc, given.argv));
    given.operands = line.operands;
    return NULL;
}

Test(options, each_kind_takes_its_value)
{
    assert_ok(
        parse("--percent=2.5% --real 0 --choice=perf -fta --text --b --list=x --list y", false));
    cr_expect(given.percent == 2.5 && given.choice == 1 && given.flag && equal(given.text, "--b"));
    cr_expect(given.list.count == 2 && equal(given.list.items[1], "y"));
    static const struct {
        const char *words;
        uint64_t count;
    } counts[] = {{"-n1", 1}, {"-n 1.5k", 1536}, {"--count=3M", 3 << 20}, {"-n2G", 1u << 31}};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        assert_ok(parse(counts[i].words, false));
        cr_expect_eq(given.count, counts[i].count);
    }
}

Test(options, may_follow_an_operand_unless_that_starts_another_command)
{
    assert_ok(parse("file -f", false));
    cr_expect(given.flag && equal(given.operands[0], "file") && !given.operands[1]);
    assert_ok(parse("prog -f", true));
    cr_expect(!given.flag && equal(given.operands[1], "-f"));
}

Test(options, a_mistake_is_reported_with_its_option)
{
    static const char *const cases[][2] = {
        {"-n0", "--count takes a whole number from 1 to 2147483648, not '0' (see --help)"},
        {"-n2147483649", "not '2147483649'"},
        {"-n1.5", "not '1.5'"},
        {"-n1KB", "not '1KB'"},
        {"-n5%", "not '5%'"},
        {"--real=1K", "--real takes a number from 0 to 1000000, not '1K'"},
        {"--real=5%", "not '5%'"},
        {"--real=nan", "not 'nan'"},
        {"--real=", "not ''"},
        {"--choice=per", "--choice takes one of perf-script|perf|gmon, not 'per'"},
        {"--choice=gmons", "not 'gmons'"},
        {"--text", "--text needs a value"},
        {"-xf", "there is no option -x"},
        {"--other", "there is no option --other"},
        {"--flag=1", "there is no option --flag=1"},
        {"--fla", "write --flag in full"},
        {"--tex=a", "write --text in full"},
        {"--tex --text", "write --text in full"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(parse(cases[i][0], false), cases[i][1]);
}

Test(options, filters_are_spelled_back_as_a_shell_needs_them)
{
    SCOPED_TEXT words = {0};
    assert_ok(parse("--time=1:2 --tagignore=f --tagfocus=e --show=d --hide=c --ignore=b "
                    "--focus=a|z --mine",
                    false));
    add_filter_options(&words, &given.view);
    assert_ok(parse("--no-inlines", false));
    add_filter_options(&words, &given.view);
    cr_expect_str_eq(text_string(&words), " --mine --focus 'a|z' --ignore b --hide c --show d "
                                          "--tagfocus e --tagignore f --time 1:2 --no-inlines");
}

Test(options, process_ids_are_accepted_as_pgrep_pidof_and_ps_list_them)
{
    static const char *const refused[] = {"-p0", "-p2147483648", "-p-1", "-p1x2", "-p1,", "--pid="};
    assert_ok(parse("-p 1,2_3\n__4 -p +2147483647", false));
    cr_assert_eq(given.pids.count, 5);
    cr_expect_arr_eq(given.pids.items, ((uint32_t[]){1, 2, 3, 4, INT32_MAX}), 5 * sizeof(uint32_t));
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_fails(parse(refused[i], false), "--pid takes");
}

Test(messages, only_the_first_slow_download_is_announced_and_a_pipe_gets_no_progress,
     .init = cr_redirect_stderr)
{
    program_invocation_short_name = "tool";
    show_download(&(struct download){.name = "/quick"}, "stop it", false);
    show_download(&(struct download){.name = "/over", .is_slow = true, .is_finished = true}, "",
                  false);
    show_download(&(struct download){.name = "/lib/slow", .is_slow = true}, "stop it", false);
    show_download(&(struct download){.name = "/next", .is_slow = true}, "stop it", false);
    show_progress("half done");
    clear_progress();
    cr_expect(exit_status_for(NULL, 7) == 0);
    cr_expect(exit_status_for(error_format("a\nb"), 7) == 7);
    fflush(stderr);
    cr_expect_stderr_eq_str("tool: waiting for debuginfod to send the names of slow; stop it\n"
                            "tool: a\\x0ab\n");
}

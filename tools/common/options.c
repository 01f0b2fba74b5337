#include "options.h"

#include "messages.h"

#include <getopt.h>
#include <math.h>
#include <stdio.h>

enum { HELP_COLUMN = 28, HELP_WIDTH = 80, FIRST_LONG_CODE = 256 };

static void print_wrapped(const char *text, int column)
{
    while (*text) {
        int length = (int)strcspn(text, " ");
        if (column + length >= HELP_WIDTH && column > HELP_COLUMN)
            column = printf("\n%*s", HELP_COLUMN - 1, "") - 1;
        column += printf(" %.*s", length, text);
        text = skip_blanks(text + length);
    }
    putchar('\n');
}

static void print_option(const struct option_spec *option)
{
    int column = option->letter ? printf("  -%c, ", option->letter) : printf("      ");
    column += printf("--%s", option->name);
    if (option->argument)
        column += printf(option->kind == OPTION_OPTIONAL_TEXT ? "[=%s]" : "=%s", option->argument);
    if (column > HELP_COLUMN - 2) {
        putchar('\n');
        column = 0;
    }
    printf("%*s", HELP_COLUMN - 1 - column, "");
    print_wrapped(option->help, HELP_COLUMN - 1);
}

static void print_help(const struct command_line *line)
{
    for (const char *form = line->usage; *form;) {
        int length = (int)strcspn(form, "\n");
        printf("%s %s %.*s\n", form == line->usage ? "Usage:" : "  or: ", line->tool, length, form);
        form += length + (form[length] != '\0');
    }
    printf("%s\n", line->description);
    vec_each (option, &line->options) {
        if (option->kind == OPTION_HEADING)
            printf("\n%s:\n", option->help);
        else
            print_option(option);
    }
    printf("\nExamples:\n%s\nExit status:\n  %s\n", line->examples, line->exit_status);
}

static sp_error *parse_number(const struct option_spec *option, const char *text)
{
    char *end;
    double value = strtod(text, &end);
    const char *suffixes = "KMG", *suffix = *end && option->kind == OPTION_COUNT
                                                ? strchr(suffixes, *end & ~0x20)
                                                : NULL;
    if (suffix && *suffix)
        value *= (double)(1 << 10 * (suffix - suffixes + 1));
    end += (suffix && *suffix) || (*end == '%' && equal(option->argument, "PERCENT"));
    bool is_whole = option->kind != OPTION_COUNT || value == floor(value);
    if (end == text || *end || !is_whole || !(value >= option->min && value <= option->max))
        return error_usage("--%s takes a %s from %.15g to %.15g%s, not '%s'", option->name,
                           option->kind == OPTION_COUNT ? "whole number" : "number", option->min,
                           option->max,
                           equal(option->argument, "BYTES") ? ", or one with K, M or G" : "", text);
    if (option->kind == OPTION_COUNT)
        *(uint64_t *)option->target = (uint64_t)value;
    else
        *(double *)option->target = value;
    return NULL;
}

static sp_error *parse_choice(const struct option_spec *option, const char *text)
{
    int position = 0;
    for (const char *word = option->argument; *word; position++) {
        size_t length = strcspn(word, "|");
        if (strlen(text) == length && starts_with(word, text)) {
            *(int *)option->target = position;
            return NULL;
        }
        word += length + (word[length] != '\0');
    }
    return error_usage("--%s takes one of %s, not '%s'", option->name, option->argument, text);
}

static sp_error *parse_pids(const char *list, id_vec *pids)
{
    for (const char *at = list;; at++) {
        uint64_t pid = 0;
        at = skip_blanks(at);
        at += *at == '+';
        bool is_number = parse_decimal(&at, &pid);
        if (!is_number || !pid || pid > INT32_MAX || (*at && !strchr(", \n", *at)))
            return error_usage("--pid takes whole numbers from 1 to %d, not '%s'", INT32_MAX, list);
        TRY(vec_push(pids, (uint32_t)pid));
        if (!*at)
            return NULL;
    }
}

static sp_error *apply(const struct option_spec *option, const char *text)
{
    switch (option->kind) {
    case OPTION_FLAG:
        *(bool *)option->target = true;
        return NULL;
    case OPTION_TEXT:
    case OPTION_OPTIONAL_TEXT:
        *(const char **)option->target = text ?: "";
        return NULL;
    case OPTION_LIST:
        return vec_push((string_vec *)option->target, text);
    case OPTION_PIDS:
        return parse_pids(text, option->target);
    case OPTION_CHOICE:
        return parse_choice(option, text);
    default:
        return parse_number(option, text);
    }
}

/* An abbreviation that works today would break once a new option shares its prefix. */
static bool is_abbreviated(const struct option_spec *option, char **argv)
{
    const char *given = argv[optind - 1 - (option->argument && optarg == argv[optind - 1])];
    return strcspn(given + 2, "=") != strlen(option->name);
}

static sp_error *parse_options(struct command_line *line, int argc, char **argv)
{
    SCOPED_VEC(struct option) names = {0};
    SCOPED_TEXT letters = {0};
    text_add(&letters, line->stops_at_operand ? "+:" : ":");
    vec_each (option, &line->options) {
        if (option->name)
            TRY(vec_push(&names, (struct option){
                                     option->name,
                                     option->kind == OPTION_OPTIONAL_TEXT ? optional_argument
                                     : option->argument                   ? required_argument
                                                                          : no_argument,
                                     NULL, FIRST_LONG_CODE + (int)(option - line->options.items)}));
        if (option->letter)
            text_printf(&letters, "%c%s", option->letter, option->argument ? ":" : "");
    }
    TRY(vec_push(&names, (struct option){0}));
    TRY(text_check(&letters));
    opterr = 0;
    for (int code;
         (code = getopt_long(argc, argv, text_string(&letters), names.items, NULL)) != -1;) {
        if (code == ':')
            return error_usage("%s needs a value", argv[optind - 1]);
        if (code == '?')
            return optopt > 0 && optopt < FIRST_LONG_CODE
                       ? error_usage("there is no option -%c", optopt)
                       : error_usage("there is no option %s", argv[optind - 1]);
        vec_each (option, &line->options) {
            bool by_name = code - FIRST_LONG_CODE == option - line->options.items;
            if (by_name && is_abbreviated(option, argv))
                return error_usage("write --%s in full", option->name);
            if (by_name || code == option->letter)
                TRY(apply(option, optarg));
        }
    }
    return NULL;
}

sp_error *command_line_parse(struct command_line *line, int argc, char **argv)
{
    bool quiet = false, help = false, version = false;
    const struct option_spec specs[] = {
        HEADING("General"),
        {OPTION_FLAG, 'q', "quiet", NULL, &quiet,
         .help = "print no warnings, progress or notes; errors are still printed"},
        {OPTION_FLAG, 'h', "help", NULL, &help, .help = "show this help"},
        {OPTION_FLAG, 0, "version", NULL, &version, .help = "show the version"},
    };
    TRY(declare_options(line, specs));
    TRY(parse_options(line, argc, argv));
    if (help)
        print_help(line);
    else if (version)
        printf("%s (libsample) %s\n", line->tool, sp_version());
    if ((help || version) && fflush(stdout) != 0)
        return error_system("cannot write standard output");
    if (help || version)
        exit(0);
    set_quiet(quiet);
    line->operands = argv + optind;
    line->operand_count = (size_t)(argc - optind);
    return NULL;
}

void command_line_free(struct command_line *line)
{
    vec_free(&line->options);
}

void add_option(struct text *command, const char *option, const char *value)
{
    if (!value)
        return;
    text_printf(command, " %s%s", option, *option ? " " : "");
    text_add_shell_word(command, value);
}

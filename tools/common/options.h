/* Command lines. One table of options drives the parser and --help, and so the man page. */
#pragma once

#include "libsample/base/text.h"

enum option_kind {
    OPTION_HEADING,       /* only a title in the help */
    OPTION_FLAG,          /* bool */
    OPTION_TEXT,          /* const char * */
    OPTION_OPTIONAL_TEXT, /* const char *, given as --NAME=TEXT; "" without the text */
    OPTION_LIST,          /* string_vec; may be repeated */
    OPTION_PIDS,   /* id_vec, from a list separated by commas or white space; may be repeated */
    OPTION_COUNT,  /* uint64_t, with an optional K, M or G */
    OPTION_REAL,   /* double */
    OPTION_CHOICE, /* int or enum: the position among the words of `argument`, "a|b|c" */
};

struct option_spec {
    enum option_kind kind;
    char letter;
    const char *name;
    const char *argument;
    void *target;
    const char *help;
    double min, max; /* for numbers */
};

#define ROWS_NOT_GIVEN UINT64_MAX
#define HEADING(title)                  \
    {                                   \
        OPTION_HEADING, .help = (title) \
    }

struct command_line {
    const char *tool;
    const char *usage; /* what follows the tool's name; one form a line */
    const char *description, *examples, *exit_status;
    bool stops_at_operand; /* the first operand starts another command */
    VEC(struct option_spec) options;
    char **operands; /* after parsing; ends in NULL */
    size_t operand_count;
};

#define declare_options(line, specs) vec_append(&(line)->options, specs, COUNT_OF(specs))

/* Handles -q, --help and --version itself; the last two exit. */
MUST_USE sp_error *command_line_parse(struct command_line *line, int argc, char **argv);
void command_line_free(struct command_line *line);
/* Adds " OPTION VALUE", quoted for a shell, unless `value` is NULL. An operand's option is "". */
void add_option(struct text *command, const char *option, const char *value);
/* An error that ends by pointing at --help. */
#define error_usage(format, ...) error_argument(format " (see --help)", ##__VA_ARGS__)

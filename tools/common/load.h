/* The options and operands that select the profiles to load. */
#pragma once

#include "inputs.h"
#include "options.h"

#include "libsample/analysis/source/sources.h"

#define DEFAULT_PROFILE "profile.pb.gz"

struct load_options {
    struct read_options read;
    struct source_paths sources;
    struct inputs inputs; /* from find_operands() */
    struct text operands; /* as words of a command, each after a space */
};

/* The row of --whole-commands in a tool's table of options. */
#define WHOLE_COMMANDS_OPTION(flag)                                                    \
    {                                                                                  \
        OPTION_FLAG, 0, "whole-commands", NULL, (flag),                                \
            .help = "keep every argument of command lines; by default only programs, " \
                    "subcommands, option names, numbers and files are kept"            \
    }

/* The options that locate binaries, debug data and sources. */
MUST_USE sp_error *declare_search_options(struct command_line *line, struct load_options *options);
/* Declares the search options and input limits, parses the command line, and checks the paths. */
MUST_USE sp_error *parse_with_load_options(struct command_line *line, struct load_options *options,
                                           int argc, char **argv);
/* Call after parsing: a missing path would otherwise be silently ignored. */
MUST_USE sp_error *load_options_check(struct load_options *options);
void load_options_free(struct load_options *options);

/* Lists the operands' files, or the default profile if there are none. See inputs_narrow(). */
MUST_USE sp_error *find_operands(const struct command_line *line, struct load_options *options,
                                 const char **time);
/* Loads and merges those files. */
MUST_USE sp_error *load_operands(struct load_options *options, struct warnings *warnings,
                                 sp_profile **profile);

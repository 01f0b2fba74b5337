/* The options and operands that say what to load. */
#pragma once

#include "options.h"

#include "converters/load/inputs.h"
#include "libsample/analysis/source/sources.h"

#define DEFAULT_PROFILE "profile.pb.gz"

struct load_options {
    struct read_options read;
    struct source_paths sources;
};

/* The row of --whole-commands in a tool's table of options. */
#define WHOLE_COMMANDS_OPTION(flag)                                                      \
    {                                                                                    \
        OPTION_FLAG, 0, "whole-commands", NULL, (flag),                                  \
            .help = "keep every argument of command lines; otherwise all but programs, " \
                    "subcommands, options' names, numbers and files is masked"           \
    }

#define SCOPED_LOAD_OPTIONS SCOPED(load_options_free) struct load_options

/* Where binaries, debug data and sources are. */
MUST_USE sp_error *declare_search_options(struct command_line *line, struct load_options *options);
/* Declares those and the limits on input, parses the command line, and checks the paths. */
MUST_USE sp_error *parse_with_load_options(struct command_line *line, struct load_options *options,
                                           int argc, char **argv);
/* Call after parsing: a path that is not there would otherwise be passed over in silence. */
MUST_USE sp_error *load_options_check(struct load_options *options);
void load_options_free(struct load_options *options);

/* The operands, or else the default profile. */
MUST_USE sp_error *inputs_add_operands(struct inputs *inputs, const struct command_line *line);
/* Their sum. */
MUST_USE sp_error *load_operands(const struct command_line *line,
                                 const struct load_options *options, struct warnings *warnings,
                                 sp_profile **profile);

/* The options of the tools that show a profile. */
#pragma once

#include "options.h"

#include "libsample/analysis/report/view.h"

MUST_USE sp_error *declare_view_options(struct command_line *line, struct view_options *options);
/* Adds the filters as shell-quoted options, each after a space. */
void add_filter_options(struct text *words, const struct view_options *options);
/* Prints the warnings briefly, and the sprep --info command with the same inputs and filters. */
void say_view_warnings(const struct warnings *warnings, const struct command_line *line,
                       const struct view_options *options);

/* The options of the tools that show a profile. */
#pragma once

#include "options.h"

#include "libsample/analysis/report/view.h"

MUST_USE sp_error *declare_view_options(struct command_line *line, struct view_options *options);
/* Adds the options that say the same, as a shell would need them, each with a space before it. */
void add_filter_words(struct text *words, const struct view_options *options);

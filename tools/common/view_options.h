/* The options of the tools that show a profile. */
#pragma once

#include "options.h"

#include "libsample/analysis/view.h"

MUST_USE sp_error *declare_view_options(struct command_line *line, struct view_options *options);

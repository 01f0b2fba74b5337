/* The options, and the first steps, of the tools that show a profile. */
#pragma once

#include "inputs.h"

#include "libsample/analysis/filter.h"
#include "libsample/base/text.h"

struct view_options {
    struct stack_options stacks;
    struct filters filters;
};

MUST_USE sp_error *declare_view_options(struct command_line *line, struct view_options *options);

/* The operands' profiles: merged, filtered and laid out as stacks. */
struct view {
    sp_profile *profile;
    struct stacks stacks;
    struct warnings warnings;
    int64_t runs;
    int64_t unfiltered_total;
    struct text title;
};

MUST_USE sp_error *view_open(struct view *view, const struct command_line *line,
                             const struct load_options *load, const struct view_options *options);
void view_free(struct view *view);

/* Many inputs: the files that operands stand for, and their sum. */
#pragma once

#include "load.h"

struct inputs {
    string_vec paths;
    struct arena arena;
};

#define SCOPED_INPUTS SCOPED(inputs_free) struct inputs

/* A folder stands for its files in name order, less dot-files, *.old and *.partial. */
MUST_USE sp_error *inputs_add(struct inputs *inputs, const char *path);
/* The operands, or else the default profile. */
MUST_USE sp_error *inputs_add_operands(struct inputs *inputs, const struct command_line *line);
/* A file that lists one path a line. */
MUST_USE sp_error *inputs_add_list(struct inputs *inputs, const char *list);
void inputs_free(struct inputs *inputs);

MUST_USE sp_error *inputs_merge(const struct inputs *inputs, const struct load_options *options,
                                unsigned flags, struct warnings *warnings, sp_profile **sum);
/* The same, except that a single input is left as it is. */
MUST_USE sp_error *inputs_load(const struct inputs *inputs, const struct load_options *options,
                               struct warnings *warnings, sp_profile **profile);

/* Many inputs: the files that paths stand for, and their sum. */
#pragma once

#include "libsample/analysis/select/warnings.h"
#include "read.h"

struct inputs {
    string_vec paths;
    struct arena arena;
};

#define SCOPED_INPUTS SCOPED(inputs_free) struct inputs

/* A folder stands for its files in name order, less dot-files, *.old and *.partial. */
MUST_USE sp_error *inputs_add(struct inputs *inputs, const char *path);
/* A file that lists one path a line. */
MUST_USE sp_error *inputs_add_list(struct inputs *inputs, const char *list);
void inputs_free(struct inputs *inputs);

MUST_USE sp_error *inputs_merge(const struct inputs *inputs, const struct read_options *options,
                                unsigned flags, struct warnings *warnings, sp_profile **sum);
/* The same, except that a single input is left as it is. */
MUST_USE sp_error *inputs_load(const struct inputs *inputs, const struct read_options *options,
                               struct warnings *warnings, sp_profile **profile);
/* For all of a command's inputs at once, as each named binary may be meant for only one. */
MUST_USE sp_error *warn_of_unused_binaries(struct warnings *warnings,
                                           const struct search_paths *paths,
                                           sp_profile *const *profiles, size_t count);

/* Expands paths and lists into input files, and merges their profiles. */
#pragma once

#include "converters/load/read.h"
#include "libsample/analysis/select/warnings.h"

struct inputs {
    string_vec paths;
    struct arena arena;
};

/* A folder expands to its files in name order, except dot-files, *.old and *.partial. */
MUST_USE sp_error *inputs_add(struct inputs *inputs, const char *path);
/* `list` is a file with one path per line. */
MUST_USE sp_error *inputs_add_list(struct inputs *inputs, const char *list);
void inputs_free(struct inputs *inputs);

MUST_USE sp_error *inputs_merge(const struct inputs *inputs, const struct read_options *options,
                                unsigned flags, struct warnings *warnings, sp_profile **sum);
/* Pass all of a command's profiles at once, since a binary may be meant for only one of them. */
MUST_USE sp_error *warn_of_unused_binaries(struct warnings *warnings,
                                           const struct search_paths *paths,
                                           sp_profile *const *profiles, size_t count);

/* Reading the profiles that a command line names. */
#pragma once

#include "options.h"

#include "converters/converter.h"
#include "libsample/analysis/sources.h"

#define DEFAULT_PROFILE "profile.pb.gz"

struct load_options {
    struct read_options read;
    struct source_paths sources;
};

#define SCOPED_LOAD_OPTIONS SCOPED(load_options_free) struct load_options

/* Where binaries, debug data and sources are. */
MUST_USE sp_error *declare_search_options(struct command_line *line, struct load_options *options);
/* Declares those and the limits on input, parses the command line, and checks the paths. */
MUST_USE sp_error *parse_with_load_options(struct command_line *line, struct load_options *options,
                                           int argc, char **argv);
/* Call after parsing: a path that is not there would otherwise be passed over in silence. */
MUST_USE sp_error *load_options_check(struct load_options *options);
void load_options_free(struct load_options *options);

MUST_USE sp_error *load_profile(const char *path, const struct load_options *options,
                                sp_profile **profile);
/* For all of a command's inputs at once, as each named binary may be meant for only one. */
MUST_USE sp_error *warn_of_unused_binaries(struct warnings *warnings,
                                           const struct load_options *options,
                                           sp_profile *const *profiles, size_t count);

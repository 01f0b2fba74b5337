/* Expands paths and lists into input files, and merges their profiles. */
#pragma once

#include "converters/load/read.h"
#include "libsample/analysis/select/warnings.h"

struct run_files {
    const char *first, *last;
    size_t count;
};

struct inputs {
    string_vec paths;
    bool are_on_clock;   /* every file of one run is taken as an interval */
    bool drops_timeline; /* of the sum */
    int64_t origin_ns;   /* of the intervals, if some may have been dropped; else 0 */
    struct interner runs;
    VEC(struct run_files) files_of_runs;
    struct arena arena;
};

/* Fills an empty `paths` with the folder's files in name order, except dot-files. */
MUST_USE sp_error *list_folder(const char *path, struct arena *arena, string_vec *paths);
/* A folder expands to its files in name order, except dot-files, *.old and *.partial. */
MUST_USE sp_error *inputs_add(struct inputs *inputs, const char *path);
/* `list` is a file with one path per line. */
MUST_USE sp_error *inputs_add_list(struct inputs *inputs, const char *list);
/* Drops the intervals outside a --time range, which may be NULL, and may reword the range. */
MUST_USE sp_error *inputs_narrow(struct inputs *inputs, const char **time);
/* Call for each profile that is read: marks it as an interval if it is to be taken as one. */
MUST_USE sp_error *inputs_place(const struct inputs *inputs, const char *path, sp_profile *profile);
/* Remembers which file the profile's runs came from. */
MUST_USE sp_error *inputs_note_file(struct inputs *inputs, const char *path,
                                    const sp_profile *profile);
void inputs_free(struct inputs *inputs);

MUST_USE sp_error *inputs_merge(struct inputs *inputs, const struct read_options *options,
                                unsigned flags, struct warnings *warnings, sp_profile **sum);
/* Pass all of a command's profiles at once, since a binary may be meant for only one of them. */
MUST_USE sp_error *warn_of_unused_binaries(struct warnings *warnings,
                                           const struct search_paths *paths,
                                           sp_profile *const *profiles, size_t count);

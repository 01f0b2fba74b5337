/*
 * The text of the source files that a profile names, and whether it is still the right text.
 *
 * A profile may come from anyone, and may name any local file as its source. So text for an output
 * that is passed on is read only from a file that has a digest in the profile, which shows that the
 * profile's maker had the same text, or from inside a folder that the user named.
 */
#pragma once

#include "libsample/analysis/select/warnings.h"

struct source_paths {
    string_vec folders; /* each is tried with every tail of a file's path */
    const char *sysroot;
    bool is_for_sharing; /* the text goes into an export, and not to the user's own screen */
};

struct source_line {
    uint64_t number;
    const char *text;
};

struct source_text {
    const char *path;  /* as the profile has it */
    const char *found; /* where it was read; NULL if it is embedded or missing */
    bool is_embedded, has_changed;
    bool is_withheld; /* a file is there, but may not be shared; it counts as missing */
    VEC(struct source_line) lines; /* in order; none if it is missing */
};

struct sources {
    const sp_profile *profile;
    const struct source_paths *paths;
    struct interner names;
    VEC(struct source_text *) texts;
    struct arena arena;
};

#define SCOPED_SOURCES SCOPED(sources_free) struct sources

/* Embedded source comes first. The result lives as long as `sources`. */
MUST_USE sp_error *sources_get(struct sources *sources, const char *path,
                               const struct source_text **text);
/* NULL if the line is not at hand. */
const char *source_line(const struct source_text *text, int64_t number);
/* Warns of the files asked for so far that are missing, withheld or have changed. */
MUST_USE sp_error *warn_of_sources(struct warnings *warnings, const struct sources *sources);
/* Only of those that are withheld although they are not known to have changed. */
MUST_USE sp_error *warn_of_unverified_sources(struct warnings *warnings,
                                              const struct sources *sources);
void sources_free(struct sources *sources);

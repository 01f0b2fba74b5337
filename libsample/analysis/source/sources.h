/*
 * Source and assembly views. sources.c finds the text of each file that a profile names: embedded
 * in the profile, under a source folder, under the sysroot, or at its own path, in that order. The
 * recorded digest detects a changed file. annotation.c chooses functions and totals their lines,
 * listing.c interleaves those with the text, and excerpts.c extracts text to embed.
 * instructions.c totals by instruction, from the binaries.
 *
 * A profile is untrusted, and may name any local file as its source. So text for an export is read
 * only from a file that matches a digest in the profile, which proves that the profile's author had
 * the same text, or from inside a folder that the user named.
 */
#pragma once

#include "libsample/analysis/select/warnings.h"
#include "libsample/base/text.h"

enum { CONTEXT_LINES = 3 }; /* around a sampled line, as in a unified diff */

struct source_paths {
    string_vec folders; /* each is tried with every suffix of a file's path */
    const char *sysroot;
    bool is_for_sharing; /* the text is for an export, not for the user's terminal */
    bool is_disabled;    /* no text is wanted, so none is read or missed */
};

struct source_line {
    uint64_t number;
    const char *text;
};

struct source_text {
    const char *path;  /* as recorded in the profile */
    const char *found; /* where it was read; NULL if it is embedded or missing */
    bool is_embedded, has_changed;
    bool is_withheld;              /* the file exists but may not be shared */
    VEC(struct source_line) lines; /* in order; none if it is missing */
};

struct sources {
    const sp_profile *profile;
    const struct source_paths *paths;
    struct interner names;
    VEC(struct source_text *) texts;
    struct arena arena;
};

/* The result lives as long as `sources`. */
MUST_USE sp_error *sources_get(struct sources *sources, const char *path,
                               const struct source_text **text);
/* What follows such a line is not part of the function, and may be private data. */
static inline bool ends_function(const char *line)
{
    return *line == '}' || (line == skip_blanks(line) && ends_with(line, "}"));
}

/* NULL if the line is unavailable. */
const char *source_line(const struct source_text *text, int64_t number);
/* Warns of the files requested so far that have changed, or that are the user's own and are missing
 * or withheld. Few machines have the source of their system libraries. */
MUST_USE sp_error *warn_of_sources(struct warnings *warnings, const struct sources *sources);
/* Warns only of files that are withheld for lack of a digest. */
MUST_USE sp_error *warn_of_unverified_sources(struct warnings *warnings,
                                              const struct sources *sources);
void sources_free(struct sources *sources);

/* Aligns a function's sampled lines between two builds, by minimum edit cost as in diff(1). */
#pragma once

#include "comparison.h"

#include "libsample/analysis/source/sources.h"

struct matched_line {
    uint32_t function;
    const char *file;
    int64_t lines[2]; /* 0 on a side that has no samples there */
    const char *text; /* "" if the source is unavailable */
    bool is_inferred; /* matched without its text */
};

struct line_match {
    VEC(struct matched_line) lines; /* by function, in source order */
    struct sources sources[2];
    bool is_inferred; /* true if any line is inferred */
};

/* Fills an empty `match` with the lines of these functions. */
MUST_USE sp_error *lines_match(struct line_match *match, const struct comparison *comparison,
                               const id_vec *functions, const struct source_paths *paths);
void line_match_free(struct line_match *match);

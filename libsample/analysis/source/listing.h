/* A function's sampled lines in one file, with the source around them. */
#pragma once

#include "sources.h"

#include "libsample/analysis/report/totals.h"

struct listing_row {
    bool is_gap;               /* replaces a long run of lines without samples */
    int64_t number;            /* not positive for code that has no line */
    const char *text;          /* NULL if the source is unavailable */
    const struct total *total; /* NULL in a line without samples */
};

struct listing {
    const struct source_text *source;
    VEC(struct listing_row) rows;
};

/* Lists the lines from *next up to `end` that are in the same file, and advances *next. */
MUST_USE sp_error *listing_query(struct sources *sources, const struct row *function,
                                 const struct line_total **next, const struct line_total *end,
                                 struct listing *listing);
void listing_free(struct listing *listing);

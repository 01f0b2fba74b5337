/* Per-line differences in inclusive cost. */
#pragma once

#include "changes.h"
#include "line_match.h"

struct line_changes {
    struct line_match match;
    change_vec changes; /* by matched line */
};

/* Compares the lines of the functions matching `regex`. Fails if none has line numbers. */
MUST_USE sp_error *changes_by_line(const struct comparison *comparison, const char *regex,
                                   const struct source_paths *paths, struct warnings *warnings,
                                   struct line_changes *result);
/* The lines of every function, each tested as if a pattern matched only that function. */
MUST_USE sp_error *changes_of_all_lines(const struct comparison *comparison,
                                        const struct source_paths *paths,
                                        struct line_changes *result);
void line_changes_free(struct line_changes *result);

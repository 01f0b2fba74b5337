/* The comparison by line: each line with all that it calls. */
#pragma once

#include "changes.h"
#include "line_match.h"

struct line_changes {
    struct line_match match;
    change_vec changes; /* by matched line */
};

/* Of the functions that match. It is an error if none has a line. */
MUST_USE sp_error *changes_by_line(const struct comparison *comparison, const char *regex,
                                   const struct source_paths *paths, struct warnings *warnings,
                                   struct line_changes *result);
void line_changes_free(struct line_changes *result);

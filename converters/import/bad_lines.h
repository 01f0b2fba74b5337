/* Counts the lines that a text reader had to skip, and keeps the first for the warning. */
#pragma once

#include "converter.h"

/* Zero-initialize before use. */
struct bad_lines {
    size_t count, first_number;
    const char *first_text, *first_cause; /* borrowed until bad_lines_report() */
};

/* `cause` completes "line 7 ...", as in "has no count". */
void bad_lines_add(struct bad_lines *bad, size_t number, const char *text, const char *cause);
/* Warns of any skipped lines. A profile without samples is an error. */
MUST_USE sp_error *bad_lines_report(const struct bad_lines *bad,
                                    const struct conversion *conversion, sp_profile *profile);

/* Whether the input ends mid-line. Call before reading, which overwrites the line endings. */
bool ends_mid_line(struct bytes text);
/* For a last line that was accepted although it may be incomplete. */
MUST_USE sp_error *warn_of_unended_line(const struct conversion *conversion, sp_profile *profile,
                                        size_t number);

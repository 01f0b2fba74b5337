/* The tally of lines that a text reader had to leave out. */
#pragma once

#include "converter.h"

/* All zeros is an empty tally. */
struct bad_lines {
    size_t count, first_number;
    const char *first_text, *first_cause; /* borrowed until the tally is reported */
};

/* `cause` completes "line 7 ...", as in "has no count". */
void bad_lines_add(struct bad_lines *bad, size_t number, const char *text, const char *cause);
/* Warns of the lines, if there are any. A profile without a sample is an error. */
MUST_USE sp_error *bad_lines_report(const struct bad_lines *bad,
                                    const struct conversion *conversion, sp_profile *profile);

/* Whether the input stops inside a line. Ask before reading, which overwrites line endings. */
bool ends_inside_line(struct bytes text);
/* For a last line that was read, although nothing shows that it is whole. */
MUST_USE sp_error *warn_of_unended_line(const struct conversion *conversion, sp_profile *profile,
                                        size_t number);

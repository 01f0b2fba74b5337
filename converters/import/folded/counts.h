/* The number that ends a line of folded stacks. */
#pragma once

#include "libsample/base/cursor.h"

#define DIGITS "0123456789"

/* Also accepts numbers that are not valid counts, so that they get a specific message. */
bool looks_numeric(const char *word);
/* Whether the counts in this NUL-terminated text are to be read with their fractions. */
bool has_fractional_counts(struct bytes text);
/* Returns NULL, or the problem with the count. With fractions, it is in millionths. */
const char *parse_count(const char *word, bool has_fractions, int64_t *count);

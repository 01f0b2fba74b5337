/* The number that ends a line of folded stacks. */
#pragma once

#include "libsample/base/cursor.h"

#define DIGITS "0123456789"

const char *trim_end(const char *start, const char *end);
const char *last_word(const char *start, const char *end);
/* Also accepts numbers that are not valid counts, so that they get a specific message. */
bool looks_numeric(const char *word);

struct count_style {
    bool has_fractions;
    bool may_be_grouped; /* there are counts like 1.250 beside integers, and no other fractions */
};

/* The text must be NUL-terminated. */
struct count_style find_count_style(struct bytes text);
/* Returns NULL, or the problem with the count. With fractions, it is in millionths. */
const char *parse_count(const char *word, bool has_fractions, int64_t *count);

/* A text file as a list of its lines that are not blank, for readers that look ahead. */
#pragma once

#include "bad_lines.h"

struct text_line {
    char *text; /* without blanks at either end */
    size_t number;
};

struct text_lines {
    VEC(struct text_line) list;
    size_t next;
    size_t unended; /* the number of a last line that has no line ending, or 0 */
    struct bad_lines bad;
};

MUST_USE sp_error *text_lines_split(byte_vec *decoded, struct text_lines *lines);
void text_lines_free(struct text_lines *lines);

/* The next line, or "" after the last. */
static inline const char *peek_line(const struct text_lines *lines)
{
    return lines->next < lines->list.count ? lines->list.items[lines->next].text : "";
}

/* NULL after the last. */
static inline char *take_line(struct text_lines *lines)
{
    return lines->next < lines->list.count ? lines->list.items[lines->next++].text : NULL;
}

/* Counts the line last taken as unreadable. */
void reject_line(struct text_lines *lines, const char *cause);
/* Adds the number of the line last taken. Passes NULL through. */
sp_error *error_at_line(const struct text_lines *lines, sp_error *error);

/*
 * Whether the text begins with `form`, in which # stands for a decimal integer. Blanks in both are
 * ignored. If so, stores the integers and returns the rest of the text; otherwise NULL.
 */
const char *match_form(const char *text, const char *form, int64_t *numbers);
/* Whether the first line of `start` that is neither blank nor a comment passes the test. */
bool first_line_is(struct bytes start, bool (*test)(const char *line));
bool is_comment_line(const char *line);

/* Text files as people save them: with any line ending, a byte-order mark, or in UTF-16. */
#pragma once

#include "input.h"
#include "text.h"

/* Makes the bytes UTF-8 without a mark, followed by a NUL. Others than UTF-16 stay as they are. */
MUST_USE sp_error *decode_text(byte_vec *bytes);

/* The same into an empty vector, for bytes that must stay as they are. */
MUST_USE sp_error *copy_text(struct bytes bytes, byte_vec *copy);

struct lines {
    char *at, *end;
    size_t number; /* of the line last returned, from 1 */
    bool has_nul;  /* that line holds a NUL, and so seems shorter than it is */
};

static inline struct lines lines_of(byte_vec *decoded)
{
    return (struct lines){.at = (char *)decoded->items,
                          .end = (char *)decoded->items + decoded->count};
}

/* The next line without its trailing blanks, ended in place; NULL after the last. */
char *lines_next(struct lines *lines);

/* Reading text files with any line ending, in UTF-8 or, given a byte-order mark (BOM), UTF-16. */
#pragma once

#include "input.h"
#include "text.h"

/* Converts UTF-16 to UTF-8, drops the BOM and appends a NUL. Other bytes are left unchanged. */
MUST_USE sp_error *decode_text(byte_vec *bytes);

/* Like decode_text(), but decodes into an empty vector. */
MUST_USE sp_error *copy_text(struct bytes bytes, byte_vec *copy);

struct lines {
    char *at, *end;
    size_t number; /* of the line last returned, from 1 */
    bool has_nul;  /* that line contains a NUL, so as a C string it is incomplete */
};

static inline struct lines lines_of(byte_vec *decoded)
{
    return (struct lines){.at = (char *)decoded->items,
                          .end = (char *)decoded->items + decoded->count};
}

/* The next line, NUL-terminated in place and without trailing blanks; NULL after the last. */
char *lines_next(struct lines *lines);

/*
 * The line table of one piece of generated code: a jitdump's JIT_CODE_DEBUG_INFO record. Each entry
 * is an address, a line, a column and a NUL-terminated file name.
 *
 * The V8 of Node 20 to 24 copies that name from freed memory. It has the length of the script's
 * name, but starts with the allocator's data, NULs included. V8 also ends the code's name with the
 * script's, as in "JS:*parse /srv/app.js:12:7", which gives both the entries' size and their file.
 */
#pragma once

#include "libsample/base/cursor.h"
#include "libsample/base/hash.h"
#include "libsample/base/vec.h"

struct jit_line {
    uint64_t offset; /* from the start of the code */
    const char *file;
    uint32_t line;
};

typedef VEC(struct jit_line) jit_line_vec;

struct jit_code {
    const char *name;
    uint64_t start, size;
};

/* Appends the lines in address order, or none if the table does not fit the code. `in` is at the
 * record's count of entries. */
MUST_USE sp_error *jit_lines_read(struct cursor in, struct jit_code code, struct interner *strings,
                                  jit_line_vec *lines);

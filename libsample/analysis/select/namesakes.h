/*
 * Functions that share a name. Where a report has several, each one's row is called
 * "NAME (SCOPE, FILE, LIBRARY)", with only the parts that tell it from the others.
 */
#pragma once

#include "stacks.h"

/* What the recorder noted beside a function's name; NULL for nothing. It is interned. */
MUST_USE sp_error *function_scope(struct interner *strings, const sp_function *function,
                                  const char **scope);

/* Rows of one `group` would read alike. */
struct namesake {
    uint64_t group;
    struct row *row;
};

typedef VEC(struct namesake) namesake_vec;

/* Renames the rows, and reorders the list. Their new names lie in `strings`. */
MUST_USE sp_error *namesakes_tell_apart(namesake_vec *namesakes, struct interner *strings);

/* The last `count` steps of a path, or all of it. */
const char *path_end(const char *path, size_t count);

/* Whether `text` is a name that some report could give to this function's row. */
bool is_full_name_of(const char *text, const sp_function *function, const char *library);

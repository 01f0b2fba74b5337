/* Names functions with the same name "NAME (SCOPE, FILE, LIBRARY)", using only the parts needed. */
#pragma once

#include "stacks.h"

/* The scope that the recorder appended to the function's symbol, interned; NULL if none. */
MUST_USE sp_error *function_scope(struct interner *strings, const sp_function *function,
                                  const char **scope);

#define LINE_SCOPE "line "

/* One script may define a name several times, as with lambdas. Gives each such function its
 * first line as its scope. `scopes` is by function. */
MUST_USE sp_error *scope_script_namesakes(const sp_profile *profile, struct interner *strings,
                                          const char **scopes);

/* Rows with equal `group` would be displayed with the same name. */
struct ambiguous_row {
    uint64_t group;
    struct row *row;
};

typedef VEC(struct ambiguous_row) ambiguous_row_vec;

/* Renames the rows and reorders the list. The new names are interned in `strings`. */
MUST_USE sp_error *disambiguate_rows(ambiguous_row_vec *rows, struct interner *strings);

/* The last `count` components of a path, or all of it. */
const char *path_end(const char *path, size_t count);

/* Whether `text` is a disambiguated name that some report could give this function. */
bool is_full_name_of(const char *text, const sp_function *function, const char *library);

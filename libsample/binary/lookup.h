/* From a function's name, as a user writes it, to its code in a module. */
#pragma once

#include "module.h"

#include "libsample/base/suggestions.h"

#include <limits.h>

/* NAME, or FILE:NAME, where FILE is the base name of a source file or of a binary. */
struct function_query {
    const char *name; /* borrowed */
    char file[NAME_MAX + 1];
};

struct function_query function_query_parse(const char *text);

struct found_function {
    struct module *module;
    const char *name;    /* as reports show it */
    const char *source;  /* the file of a local function; else "" */
    const char *symbol;  /* of its first entry */
    address_vec entries; /* its own first instruction, and those of the compiler's clones */
    bool is_indirect;    /* the code only chooses an implementation, as for memcpy */
};

typedef VEC(struct found_function) found_functions;

/* Appends each distinct function that fits best. A C++ or Rust name may lack its parameters and
 * template arguments, and with `may_omit_scopes` its namespaces and classes. */
MUST_USE sp_error *lookup_function(struct module *module, const struct function_query *query,
                                   bool may_omit_scopes, found_functions *found);
void found_functions_free(found_functions *found);
/* Replaces `hosts` with the functions that have an inlined copy of the named one. */
MUST_USE sp_error *lookup_inlined(struct module *module, const char *name, string_vec *hosts);
MUST_USE sp_error *lookup_similar(struct module *module, struct suggestions *suggestions);

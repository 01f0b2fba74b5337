/* The objects, files and functions that a callgrind file names, as graph nodes and locations. */
#pragma once

#include "converters/import/call_graph/call_graph.h"
#include "libsample/base/hash.h"

enum name_kind { NAME_OBJECT, NAME_FILE, NAME_FUNCTION, NAME_KINDS };

/* Ids of strings. 0 is the empty string. */
struct code_name {
    uint32_t object, file, function;
};

struct names {
    struct interner strings;
    struct int_map abbreviations[NAME_KINDS];
    struct interner nodes; /* of struct code_name */
    struct interner sites; /* of struct code_name */
    VEC(struct site_ids {
        sp_mapping_id mapping;
        sp_function_id function;
    }) site_ids;
};

MUST_USE sp_error *names_begin(struct names *names);
/* Reads "name", "(7) name" or "(7)". *id is SP_NONE if the number was never defined. */
MUST_USE sp_error *names_read(struct names *names, enum name_kind kind, const char *text,
                              uint32_t *id);
MUST_USE sp_error *names_node(struct names *names, struct code_name name, uint32_t *node);
MUST_USE sp_error *names_location(struct names *names, struct code_name name, uint64_t line,
                                  sp_profile *profile, sp_location_id *location);
/* A call names the file of its target line, which may belong to inlined code. This redirects such
 * calls to the function with that name and object that has costs, if there is exactly one. */
MUST_USE sp_error *names_resolve_callees(const struct names *names, struct call_graph *graph);
void names_free(struct names *names);

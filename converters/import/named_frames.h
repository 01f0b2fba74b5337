/* For formats that name their frames: builds a location from a function and those inlined into it.
 */
#pragma once

#include "libsample/base/vec.h"

typedef VEC(sp_line) line_vec;

MUST_USE sp_error *add_named_line(sp_profile *profile, sp_function function, int64_t line,
                                  line_vec *lines);
/* Takes the lines, innermost first, and leaves `lines` empty. */
MUST_USE sp_error *add_location_of_lines(sp_profile *profile, sp_mapping_id mapping,
                                         uint64_t address, line_vec *lines, sp_location_id *id);
/* A location with one line, and no address. */
MUST_USE sp_error *add_named_frame(sp_profile *profile, sp_mapping_id mapping, sp_function function,
                                   int64_t line, sp_location_id *id);
/* A library that is known only by name, so its mapping spans the whole address space. */
MUST_USE sp_error *add_named_library(sp_profile *profile, const char *path, sp_mapping_id *id);

/* Cuts "NAME (PLACE)" in two, and returns PLACE; NULL if the text has another form. */
char *split_off_place(char *text);
/* Cuts "FILE:LINE" down to FILE, and returns LINE; 0 if there is none. */
int64_t split_off_line(char *place);
/* Whether a stack that ends in this function is whole. */
bool is_thread_root(const char *name);

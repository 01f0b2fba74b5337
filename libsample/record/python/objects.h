/* Decodes CPython's strings and line tables. One that makes no sense sets `memory->has_failed`. */
#pragma once

#include "layouts.h"
#include "memory.h"

#include "libsample/base/text.h"

/* Appends a str as UTF-8, and a NUL. */
void python_string_add(struct remote_memory *memory, const struct python_layout *layout,
                       uint64_t string, struct text *text);
/* The line of a code object's instruction, counted in units of two bytes; 0 if it has none. */
uint32_t python_line_of(struct remote_memory *memory, const struct python_layout *layout,
                        uint64_t code, uint64_t instruction);

/* Disambiguates functions that have the same name, or share code after identical code folding. */
#pragma once

#include "symbols.h"

#include "libsample/base/text.h"

/* Appends a local symbol's source file, if another function in the binary has the same name. */
MUST_USE sp_error *add_file_scope(struct symbols *symbols, struct symbol symbol,
                                  struct text *scope);
/* Appends "CLASS.NAME(TYPE, ...)" for a Free Pascal symbol, and nothing for any other. */
void add_pascal_scope(const char *symbol, struct text *scope);
/* If the linker folded other functions into this one, lists all their display names, sorted. */
MUST_USE sp_error *list_shared_names(const struct symbols *symbols, struct symbol symbol,
                                     struct arena *arena, string_vec *names);

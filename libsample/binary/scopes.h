/* What a symbol table says of functions that share a name, or share their code. */
#pragma once

#include "symbols.h"

#include "libsample/base/text.h"

/* For a symbol whose name another in its file has too, appends its source file's name. */
MUST_USE sp_error *add_file_scope(struct symbols *symbols, struct symbol symbol,
                                  struct text *scope);
/* Appends "CLASS.NAME(TYPE, ...)" for one of Free Pascal's symbols, and nothing for any other. */
void add_pascal_scope(const char *symbol, struct text *scope);
/* If a linker has folded other functions into this one, lists all their readable names in order. */
MUST_USE sp_error *list_shared_names(const struct symbols *symbols, struct symbol symbol,
                                     struct arena *arena, string_vec *names);

#pragma once

#include "libsample/base/arena.h"

/* gcc names a coroutine's body for its one parameter: the function's own symbol, and then this. */
#define COROUTINE_FRAME ".Frame*"

bool is_mangled(const char *name);
size_t length_without_clone_suffixes(const char *name);
/* A copy of the name; for a coroutine's body, "FUNCTION [coroutine]". NULL without memory. */
const char *readable_coroutine(struct arena *arena, const char *name);
/*
 * The name that people know a linker's symbol by: C++ and Rust are demangled, and a compiler's
 * clone (.cold, .isra.0, ...) is named as the function that it came from. NULL without memory.
 */
const char *readable_name(struct arena *arena, const char *symbol);

#pragma once

#include "libsample/base/arena.h"

bool is_mangled(const char *name);
/*
 * The name that people know a linker's symbol by: C++ and Rust are demangled, and a compiler's
 * clone (.cold, .isra.0, ...) is named as the function that it came from. NULL without memory.
 */
const char *readable_name(struct arena *arena, const char *symbol);

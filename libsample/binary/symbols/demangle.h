#pragma once

#include "libsample/base/arena.h"

/* gcc names a coroutine's body after its parameter type: the function's symbol plus this. */
#define COROUTINE_FRAME ".Frame*"

bool is_mangled(const char *name);
size_t length_without_clone_suffixes(const char *name);
/* Copies the name; a coroutine's body becomes "FUNCTION [coroutine]". NULL if out of memory. */
const char *readable_coroutine(struct arena *arena, const char *name);
/* A symbol's display name: demangled (C++, Rust), without clone suffixes. NULL if no memory. */
const char *readable_name(struct arena *arena, const char *symbol);

/*
 * Changes how the loader binds symbols, during start-up.
 *
 * Some programs test for a symbol to detect their allocator, so this library permanently exports
 * only what every C library has. Its C++ operators are hidden if nothing else defines them.
 * Allocator-specific functions are never exported. Instead, the allocator's own symbol is pointed
 * at our wrapper (which covers lazy binding, dlsym and later libraries), and references that are
 * already bound are rewritten.
 */
#pragma once

#include "symbols.h"

struct redirection {
    const char *name;
    void *wrapper;
    struct definition real; /* all zeros to leave this name alone */
};

/* Hides each of these exported symbols from the loader, unless a later object also defines it. */
void hide_unless_defined_later(const char *const *names, size_t count);
/* Calls from the defining object and from `allocator` are exempt, since they are part of a call
 * that is already counted. Returns false if a page could not be made writable. */
bool redirect(const struct redirection *list, size_t count, const struct link_map *allocator);

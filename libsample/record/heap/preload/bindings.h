/*
 * Changes how the loader binds symbols, during start-up.
 *
 * A symbol that this library exports exists for every program, and some programs test for one to
 * learn which allocator they have. So only what every C library has is exported for good. C++'s
 * operators are withdrawn where nothing else defines them. An allocator's own functions are not
 * exported at all: where one is defined, its symbol is pointed at our wrapper, which covers lazy
 * binding, dlsym and later libraries, and the references that are bound already are rewritten.
 */
#pragma once

#include "symbols.h"

struct redirection {
    const char *name;
    void *wrapper;
    struct definition real; /* all zeros to leave this name alone */
};

/* The loader passes over those of these symbols of ours that no later object defines. */
void withdraw_unbacked(const char *const *names, size_t count);
/*
 * Calls from the defining object and from `allocator` stay as they are, since they are part of a
 * call that is counted already. False if some page could not be made writable.
 */
bool redirect(const struct redirection *list, size_t count, const struct link_map *allocator);

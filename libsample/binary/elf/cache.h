/*
 * A disk cache in $XDG_CACHE_HOME/libsample for data that is slow to read. A key must always
 * identify the same contents. Nothing is cached unless the directory is the user's own.
 */
#pragma once

#include "libsample/base/input.h"

enum { MAX_CACHE_SIZE = 256 << 20 }; /* of all entries together */

/* `contents` must be empty. False if the entry is missing or damaged. */
bool cache_load(const char *key, byte_vec *contents);
void cache_store(const char *key, struct bytes contents);

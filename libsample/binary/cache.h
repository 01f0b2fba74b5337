/*
 * What takes long to read and never changes, kept in $XDG_CACHE_HOME/libsample. A key names its
 * contents for good. Without a folder that is the user's alone, nothing is kept.
 */
#pragma once

#include "libsample/base/cursor.h"
#include "libsample/base/input.h"

/* Into an empty vector. False if it is not there, or damaged. */
bool cache_load(const char *key, byte_vec *contents);
void cache_store(const char *key, struct bytes contents);

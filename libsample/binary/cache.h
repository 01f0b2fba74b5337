/*
 * What takes long to read and never changes, kept in $XDG_CACHE_HOME/libsample. A key names its
 * contents for good. Without a folder that is the user's alone, nothing is kept.
 */
#pragma once

#include "libsample/base/cursor.h"

/* Empty if it is not there. */
struct bytes cache_map(const char *key);
void cache_unmap(struct bytes *entry);
void cache_store(const char *key, struct bytes contents);

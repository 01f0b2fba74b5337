#pragma once

#include "libsample/base/text.h"

/*
 * Adds a name in at most `width` columns: without template arguments, then parameters, then its
 * middle. The name has been through ESCAPE_PLAIN.
 */
void add_shortened(struct text *out, const char *name, size_t width);

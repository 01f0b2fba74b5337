/*
 * Recognizes a file's code in anonymous memory. To get huge pages, some programs copy their text
 * and map the copy over the original, so its addresses, names and unwind tables are unchanged.
 *
 * Generated code may also take the place of an unloaded library, so the memory must match the
 * file. Where it cannot be read, only the executable is trusted, which is never unloaded.
 */
#pragma once

#include "images.h"

/* Finds the part of an anonymous mapping that is such a copy. `known` is a file's region that it
 * overlaps or follows, or NULL. */
bool find_copied_text(struct images *images, uint32_t tid, const struct region *known,
                      const struct image *program, struct region anonymous, struct region *text);

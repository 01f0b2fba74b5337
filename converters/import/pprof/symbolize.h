#pragma once

#include "converters/import/converter.h"

/* Adds names and lines to the locations that lack them, if their binary is available. Replaces
 * *profile if anything is added. With `is_strict`, each named binary must match a mapping. */
MUST_USE sp_error *symbolize_profile(const struct search_paths *paths, bool is_strict,
                                     sp_profile **profile);

/* Whether some mapping has the file's build id, or has no build id to compare. */
bool binary_matches_profile(const char *path, const sp_profile *profile);

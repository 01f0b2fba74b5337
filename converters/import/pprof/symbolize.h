#pragma once

#include "converters/import/converter.h"

/*
 * Gives names and lines to the locations that lack them, where their binary is at hand. Replaces
 * *profile if there is anything to add. With `is_strict`, each named binary must fit a mapping.
 */
MUST_USE sp_error *symbolize_profile(const struct search_paths *paths, bool is_strict,
                                     sp_profile **profile);

/* Whether some mapping has the file's build id, or has none to tell by. */
bool binary_fits_profile(const char *path, const sp_profile *profile);

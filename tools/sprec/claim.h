/*
 * Tells recorders on this machine that names in a folder are in use. A claim is a lock on the
 * folder itself, so it leaves no file behind, and ends with its process however that ends.
 */
#pragma once

#include "libsample/base/common.h"

/*
 * Claims all the paths, which share a folder, or else none. Closing *claim gives them up. Where
 * the folder cannot be locked nobody is known to have them: the result is true, and *claim -1.
 */
bool claim_paths(const char *const *paths, size_t count, int *claim);

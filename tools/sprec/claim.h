/*
 * Marks file names as in use, for other recorders on this machine. A claim is a lock on the folder
 * itself, so it leaves no file behind, and is released however its process ends.
 */
#pragma once

#include "libsample/base/common.h"

/* Claims all the paths, which share a folder, or none. Closing *claim releases them. If the folder
 * cannot be locked, the paths count as free: the result is true, and *claim is -1. */
bool claim_paths(const char *const *paths, size_t count, int *claim);

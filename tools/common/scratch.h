/* A private folder in $TMPDIR, for profiles that are recorded only to be read back. */
#pragma once

#include "libsample/base/path.h"

/* On failure, sets errno and leaves `path` empty. */
bool scratch_create(char path[PATH_MAX], const char *tool);
/* Removes the folder and its files. An empty path is ignored. */
void scratch_remove(const char *path);

#pragma once

#include "libsample/base/path.h"

/* The path of a helper program or library, which is installed beside this library. */
void path_beside_library(char path[PATH_MAX], const char *name);

#pragma once

#include "libsample/base/path.h"

/* Where a helper of the recorder lies: in this library's folder, in the build tree or any prefix.
 */
void path_beside_library(char path[PATH_MAX], const char *name);

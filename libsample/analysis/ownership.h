/* Which code is the user's own. */
#pragma once

#include "libsample/base/common.h"

bool is_system_library(const char *path);
/* A system header's or standard library's function, or a linker's stub, wherever it was compiled
 * into. */
bool is_system_function(const sp_function *function);

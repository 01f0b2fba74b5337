#pragma once

#include <stddef.h>

/* From now on the loader passes over these functions of ours, when it binds a new library. */
void withdraw_symbols(const char *const *names, size_t count);

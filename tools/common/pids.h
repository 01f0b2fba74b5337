#pragma once

#include "libsample/base/vec.h"

/* The arguments of -p, each of which may be several ids. */
MUST_USE sp_error *parse_pids(const string_vec *lists, id_vec *pids);

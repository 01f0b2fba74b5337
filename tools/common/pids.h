#pragma once

#include "libsample/base/vec.h"

/* Parses the arguments of -p. Each is a list of ids, separated by commas or white space. */
MUST_USE sp_error *parse_pids(const string_vec *lists, id_vec *pids);

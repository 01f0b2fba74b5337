/* Which rows of a comparison's profiles are the same function, across rebuilds. */
#pragma once

#include "comparison.h"

/* Fills the comparison's `functions`, and each profile's. */
MUST_USE sp_error *match_functions(struct comparison *comparison);

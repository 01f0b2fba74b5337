/* Matches the rows of different profiles that are the same function, across rebuilds. */
#pragma once

#include "comparison.h"

/* Fills `functions` in the comparison and in each of its profiles. */
MUST_USE sp_error *match_functions(struct comparison *comparison);

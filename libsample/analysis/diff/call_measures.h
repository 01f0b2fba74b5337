/* The count, median and 99th percentile of the timed calls in each run. */
#pragma once

#include "comparison.h"

/* Fills those measures' observations, which must exist, and sets the comparison's
 * `timed_function`. Both stay empty unless every run has timed one function. */
MUST_USE sp_error *observe_timed_calls(struct comparison *comparison, struct warnings *warnings);

/* The count, median and 99th percentile of the timed calls in each run. */
#pragma once

#include "comparison.h"

/* Fills those measures' observations, which must exist, and sets the comparison's
 * `timed_function`. Both stay empty unless every run has timed one function. */
MUST_USE sp_error *observe_timed_calls(struct comparison *comparison, struct warnings *warnings);
/* Whether the measure is a percentile, and the untimed calls could be half of those above it. */
bool untimed_calls_hide(const struct comparison *comparison, enum measure_id measure);

/* Whole-run quantities: the metric's total, elapsed time and peak memory. */
#pragma once

#include "comparison.h"

/* Fills the comparison's `measures` and `design`, and warns about excluded outliers. */
MUST_USE sp_error *measure_runs(struct comparison *comparison, struct warnings *warnings);

/* What a comparison knows of whole runs: their total, their elapsed time and their memory. */
#pragma once

#include "comparison.h"

/* Fills the comparison's `measures` and `design`, and warns of the odd runs that it leaves out. */
MUST_USE sp_error *measure_runs(struct comparison *comparison, struct warnings *warnings);

/* Compares the bins before and after a change. */
#pragma once

#include "change.h"

/* Needs the members up to `windows`; `totals` only if the total stepped. Fills in the rest. */
MUST_USE sp_error *explain_change(const struct cost_history *history, const struct bins *bins,
                                  const bool *wanted, struct history_change *change);

/*
 * What sums hide: one stay in one call (stays.h) that breaks into a thread's usual work, and is far
 * longer than the rest of the run explains. specs/statistics.md has the rule.
 */
#pragma once

#include "stays.h"

/* The longest first. */
MUST_USE sp_error *bursts_find(const struct stacks *stacks, const struct lanes *lanes,
                               stay_vec *bursts);
/* The longest, if it is worth a reader's attention unasked; else its `lane` is NULL. */
MUST_USE sp_error *large_burst_find(const struct stacks *stacks, const struct lanes *lanes,
                                    struct stay *burst);

/* Whether a binary was replaced between the two windows of a change. */
#pragma once

#include "change.h"

MUST_USE sp_error *compare_builds(const struct cost_history *history, const struct bins *bins,
                                  struct history_change *change);

/* Reads many files into a history, on all cores, without ever holding their sum. */
#pragma once

#include "load.h"

#include "libsample/analysis/history/history.h"
#include "libsample/analysis/report/view.h"

/* `options` must name the metric. `outline` gets the files' comments, and each run's total. */
MUST_USE sp_error *load_history(const struct load_options *load, const struct view_options *options,
                                struct warnings *warnings, struct cost_history *history,
                                sp_profile **outline);

/*
 * Finds the reasons to distrust a report, and weighs each against the stacks that it shows.
 *
 * run_warnings.c repeats the warnings stored with each run, and derives others from the runs'
 * facts: lost records, throttling, and how the command ended (outcomes.c). breakdown.c gives the
 * share of the total in each run, state and binary, so a warning that the filters have made
 * irrelevant becomes a minor one.
 *
 * sample_warnings.c inspects the samples. blind_spots.c totals what is truncated, unsampled,
 * unnamed or in the kernel; causes.h explains the first two; runtimes.c finds interpreters that
 * did not name their functions, and goroutines.c waits that hold no thread; path_basis.c measures
 * how much of a critical path is guessed.
 *
 * A message is one short line that names no option. The tools add the remedy, by its `cause`.
 */
#pragma once

#include "libsample/analysis/select/warnings.h"

MUST_USE sp_error *warn_of_runs(struct warnings *warnings, const struct stacks *stacks);
MUST_USE sp_error *warn_of_samples(struct warnings *warnings, const struct stacks *stacks);

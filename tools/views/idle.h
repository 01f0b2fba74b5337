/* Leaves idle threads out of a summary, and says so. */
#pragma once

#include "report.h"

#include "libsample/analysis/timeline/idle_threads.h"

/* Finds none if the user asked for everything, or chose the samples with a filter. */
MUST_USE sp_error *find_idle_threads(const struct report *report, const struct stacks *stacks,
                                     struct idle_threads *idle);
void mention_idle_threads(struct sheet *sheet, const struct stacks *stacks,
                          const struct idle_threads *idle);

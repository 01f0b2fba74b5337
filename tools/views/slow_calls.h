/* The second half of --calls: why the slowest calls are slow, and which they are. */
#pragma once

#include "report.h"

#include "libsample/analysis/calls/latency.h"

/* `all` are stacks of wall time. If `is_chosen`, the calls of `shown` are a part of theirs, and are
 * the slow ones. *cause receives the name of the main cause, if there is one. */
MUST_USE sp_error *add_slow_calls(struct report *report, const struct stacks *all,
                                  struct timed_function *shown, bool is_chosen, const char **cause);

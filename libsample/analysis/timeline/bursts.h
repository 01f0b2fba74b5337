/* A burst is a one-off stall, which totals hide: a call span that interrupts a thread's regular
 * work and is far longer than the rest of the run predicts. specs/statistics.md gives the rule. */
#pragma once

#include "call_spans.h"

/* Sorted by duration, longest first. */
MUST_USE sp_error *bursts_find(const struct stacks *stacks, const struct lanes *lanes,
                               call_span_vec *bursts);
/* The longest burst, if it is long enough for the default report; otherwise `burst->lane` is
 * NULL. */
MUST_USE sp_error *large_burst_find(const struct stacks *stacks, const struct lanes *lanes,
                                    struct call_span *burst);

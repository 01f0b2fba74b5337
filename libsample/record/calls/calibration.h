/* Tries breakpoints on the recorder's own code, to learn whether they work and what they cost. */
#pragma once

#include "libsample/trace/events/event.h"

MUST_USE sp_error *calibrate_perf(struct call_costs *costs);
/* Uses a child process, so call it before the command is forked. A hit delays its thread by
 * *delay_ns, which is more than its CPU time. */
MUST_USE sp_error *calibrate_ptrace(struct call_costs *costs, int64_t *delay_ns);

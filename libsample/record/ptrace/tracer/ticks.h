/* What is done at each tick: stop the threads that are on a CPU, and look at those that wait. */
#pragma once

#include "tracer.h"

MUST_USE sp_error *tracer_run_tick(struct tracer *tracer, int64_t tick);
/* Reads a thread's times, and ends its wait if it has run. */
MUST_USE sp_error *tracer_catch_up(struct tracer *tracer, struct tracee *tracee, bool *has_run);

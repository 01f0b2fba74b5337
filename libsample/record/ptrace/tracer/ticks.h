/* The work of a tick: interrupt running threads, and take off-CPU samples of blocked ones. */
#pragma once

#include "tracer.h"

MUST_USE sp_error *tracer_run_tick(struct tracer *tracer, int64_t tick);
/* Reads a thread's times, and closes its open wait if it has run. */
MUST_USE sp_error *tracer_update_times(struct tracer *tracer, struct tracee *tracee, bool *has_run);

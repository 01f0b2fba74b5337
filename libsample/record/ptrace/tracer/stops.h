/* Handles ptrace stops and thread exits. */
#pragma once

#include "tracer.h"

/* Handles and resumes every thread that has stopped or ended. */
MUST_USE sp_error *tracer_handle_stops(struct tracer *tracer);
/* Spins for the stops requested at this tick. Sleeping would add wake-up latency to each. */
MUST_USE sp_error *tracer_await_stops(struct tracer *tracer);

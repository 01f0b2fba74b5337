/* What is done when a traced thread stops. */
#pragma once

#include "tracer.h"

/* Handles and resumes every thread that has stopped or ended. */
MUST_USE sp_error *tracer_handle_stops(struct tracer *tracer);
/* Spins for those asked for at this tick: sleeping would add our time to wake up to each. */
MUST_USE sp_error *tracer_await_stops(struct tracer *tracer);

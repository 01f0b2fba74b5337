/* What is done when a traced thread stops. */
#pragma once

#include "tracer.h"

/* Handles and resumes every thread that has stopped or ended. */
MUST_USE sp_error *tracer_handle_stops(struct tracer *tracer);

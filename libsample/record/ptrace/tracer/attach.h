/* Taking hold of processes, and letting go of them. */
#pragma once

#include "tracer.h"

/* A process that `is_named` must not have ended. */
MUST_USE sp_error *tracer_attach(struct tracer *tracer, uint32_t pid, bool is_named);
/*
 * Ends sampling. The kernel detaches all threads when the tracer exits, and wakes none of them to
 * do it; but until tracer_may_exit(), their stops must still be handled.
 */
void tracer_begin_leaving(struct tracer *tracer);
/* Whether a stop that we have asked for is still to come. */
bool tracer_awaits_stop(const struct tracer *tracer);
bool tracer_may_exit(const struct tracer *tracer);

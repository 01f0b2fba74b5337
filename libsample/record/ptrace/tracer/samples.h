/* Takes and weights the samples of a thread's CPU time. */
#pragma once

#include "tracer.h"

/* For a thread that was running at the tick, and then blocked in the same untraced call. Clears
 * *is_read if it has left that wait. */
MUST_USE sp_error *sample_before_wait(struct tracer *tracer, struct tracee *tracee, bool *is_read);
/* For a stop that a tick requested. May resume the thread. */
MUST_USE sp_error *sample_at_stop(struct tracer *tracer, struct tracee *tracee,
                                  const struct stop *stop);
/* Samples the CPU time that a traced call has used up to the latest reading. This needs no stop:
 * the registers were saved at the entry, and the stack cannot change before the exit. */
MUST_USE sp_error *sample_inside_call(struct tracer *tracer, struct tracee *tracee);

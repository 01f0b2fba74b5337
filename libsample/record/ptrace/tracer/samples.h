/* Samples of a thread's CPU time, and the weight of each. */
#pragma once

#include "tracer.h"

/* For the stop that a tick has asked for. It may resume the thread. */
MUST_USE sp_error *sample_at_stop(struct tracer *tracer, struct tracee *tracee,
                                  const struct stop *stop);
/*
 * For the CPU time that a traced call has used up to the thread's latest times. It needs no stop:
 * the registers are those of the entry, and the stack cannot change before the exit.
 */
MUST_USE sp_error *sample_inside_call(struct tracer *tracer, struct tracee *tracee);
/* Posts what the stops at its calls have cost it, as time that no function took. */
MUST_USE sp_error *sample_tracing_cost(struct tracer *tracer, struct tracee *tracee);

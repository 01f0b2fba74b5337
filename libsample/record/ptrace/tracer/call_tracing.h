/*
 * Prevents ptrace from changing the result of a system call.
 *
 * PTRACE_INTERRUPT acts like a pending signal, so a call in progress may fail or return a short
 * count. A thread therefore normally runs under PTRACE_SYSCALL, and is interrupted only between
 * calls. If it enters a call with the interrupt still pending, the call is cancelled and reissued.
 * This needs no knowledge of the call, and leaves no state that depends on the tracer.
 *
 * Two things can still interrupt a call, which resumption.h then finishes:
 * - Each traced call costs two stops. A thread that makes too many (token_bucket.h) runs untraced
 *   for a while, and /proc does not show whether a running thread is inside a call.
 * - The kernel wakes a traced thread even for a signal that it ignores (signals.h).
 *
 * A traced call is checked at its exit stop, an untraced one at the stop that interrupted it.
 */
#pragma once

#include "tracer.h"

/* Call at each stop, after reading the thread's times. May change the thread's registers. */
MUST_USE sp_error *call_tracing_handle_stop(struct tracer *tracer, struct tracee *tracee,
                                            struct stop *stop);
/* Interrupts the resumed calls whose timeouts are due. */
void call_tracing_end_timeouts(struct tracer *tracer, int64_t now);
/* Call after handling a stop while the tracer is detaching. */
bool call_tracing_may_detach(const struct tracer *tracer, const struct tracee *tracee,
                             const struct stop *stop);
/* Whether the tracer's exit at this point could affect the thread. */
bool call_tracing_needs_tracer(const struct tracee *tracee);

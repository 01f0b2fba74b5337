/*
 * Keeping ptrace from changing the result of a system call.
 *
 * A request to stop marks a signal as pending, and a call in progress may then fail or come back
 * short. So a thread normally runs under PTRACE_SYSCALL, and is asked to stop only between two
 * calls. If it enters one with the request still pending, that call is cancelled and made again.
 * This needs no knowledge of the call, and leaves nothing behind that depends on the tracer.
 *
 * Two things can still interrupt a call, and resumption.h then finishes it:
 *
 * - Each traced call costs two stops. A thread that makes too many (allowance.h) runs untraced
 *   for a while, and /proc does not tell whether a running thread is inside one.
 * - The kernel wakes a traced thread even for a signal that it ignores (signals.h).
 *
 * A traced call is judged at its exit, and an untraced one at the stop that has interrupted it.
 */
#pragma once

#include "tracer.h"

/* For each stop, once the thread's times have been read. It may change the thread's registers. */
MUST_USE sp_error *call_tracing_handle_stop(struct tracer *tracer, struct tracee *tracee,
                                            struct stop *stop);
/* Interrupts the resumed calls whose timeouts are due. */
void call_tracing_end_timeouts(struct tracer *tracer, int64_t now);
/* For a stop that has been handled while the tracer is leaving. */
bool call_tracing_may_detach(const struct tracer *tracer, const struct tracee *tracee,
                             const struct stop *stop);
/* Whether the thread could notice if the tracer exited now. */
bool call_tracing_needs_tracer(const struct tracee *tracee);

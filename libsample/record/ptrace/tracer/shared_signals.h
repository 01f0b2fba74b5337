/*
 * Ignored signals that are sent to a process with several threads.
 *
 * The kernel wakes one thread for such a signal, but any thread that resumes from a stop may take
 * it first. The woken one then leaves its system call early without ever stopping for the signal,
 * and only an exit stop can show that. So while such signals are expected, all calls of the process
 * are traced, whatever that costs. They are expected while one of its children dies, and for a
 * while after one has come unannounced. That first one goes to the main thread, so a sleep of that
 * thread is traced from its second tick on.
 */
#pragma once

#include "tracer.h"

bool shared_signals_are_expected(const struct tracer *tracer, const struct tracee *tracee);
/* At a thread's stop for a spurious signal (signals.h). */
MUST_USE sp_error *shared_signals_note_delivery(struct tracer *tracer, struct tracee *tracee,
                                                int signal);
/* For a thread that has slept through a tick. */
void shared_signals_note_sleep(const struct tracer *tracer, struct tracee *tracee);
/* At a thread's exit stop, and once it has been reaped. Reaping is what signals its parent. */
void shared_signals_note_dying(struct tracer *tracer, struct tracee *tracee);
void shared_signals_note_death(struct tracer *tracer, const struct tracee *tracee);
/*
 * At an exit stop: whether another thread has taken such a signal during the call. Those whose
 * stops are yet to be handled are searched only if `is_likely`, or if such signals are expected.
 */
bool shared_signal_was_taken(const struct tracer *tracer, const struct tracee *tracee,
                             bool is_likely);

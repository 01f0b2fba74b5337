/*
 * Ignored signals that are directed at a multithreaded process.
 *
 * The kernel wakes one thread for such a signal, but any thread that resumes from a stop may
 * dequeue it first. The woken thread then returns early from its system call with no signal stop,
 * and only an exit stop reveals that. So while such signals are expected, all the process's calls
 * are traced at any cost. They are expected while a child exits, and for a while after an
 * unexpected one. That first signal wakes the main thread, whose sleeps are therefore traced from
 * their second tick on.
 */
#pragma once

#include "tracer.h"

bool shared_signals_are_expected(const struct tracer *tracer, const struct tracee *tracee);
/* At a signal stop for a spurious signal (signals.h). */
MUST_USE sp_error *shared_signals_note_delivery(struct tracer *tracer, struct tracee *tracee,
                                                int signal);
/* For a thread that has slept through a tick. */
void shared_signals_note_sleep(const struct tracer *tracer, struct tracee *tracee);
/* At a thread's exit stop, and after it is reaped. Reaping sends SIGCHLD to its parent. */
void shared_signals_note_exit(struct tracer *tracer, struct tracee *tracee);
void shared_signals_note_reaped(struct tracer *tracer, const struct tracee *tracee);
/* At a call's exit: whether another thread dequeued such a signal during the call. Stops that are
 * not yet handled are searched only if `is_likely`, or if such signals are expected. */
bool shared_signal_was_taken(const struct tracer *tracer, const struct tracee *tracee,
                             bool is_likely);

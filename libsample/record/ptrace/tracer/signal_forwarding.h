/*
 * A handled, process-directed signal normally goes to the main thread, unless that blocks it. Stops
 * change this: the kernel skips a stopped main thread, and any thread that resumes from a stop may
 * dequeue the signal first. A main thread that waits for the signal would never wake. So the signal
 * is forwarded to the thread that would have received it, with its original siginfo.
 *
 * That thread was woken in vain, and the kernel restarts its call. A handler that ran before it is
 * back in the call would not end it, so until then the signal is deferred.
 */
#pragma once

#include "tracer.h"

/* At a stop for a signal that is not ignored. True if it was forwarded, and must be suppressed. */
bool forward_signal(struct tracer *tracer, struct tracee *tracee, int signal);
/* At every stop, once `is_restarting` is up to date. */
void forward_deferred_signal(struct tracee *tracee);

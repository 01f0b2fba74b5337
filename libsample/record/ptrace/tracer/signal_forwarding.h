/*
 * A handled, process-directed signal normally goes to the main thread, unless that blocks it. Stops
 * change this: the kernel skips a stopped main thread, and any thread that resumes from a stop may
 * dequeue the signal first. A main thread that waits for the signal would never wake. So the signal
 * is forwarded to the thread that would have received it, with its original siginfo.
 */
#pragma once

#include "tracer.h"

/* At a stop for a signal that is not ignored. True if it was forwarded, and must be suppressed. */
bool forward_signal(struct tracer *tracer, struct tracee *tracee, int signal);

/*
 * A handled signal that is sent to a process goes to its main thread, unless that blocks it. Our
 * stops upset this: the kernel passes over a stopped main thread, and any thread that resumes from
 * a stop may take the signal first. A main thread that sleeps until the signal comes would then
 * sleep on. So such a signal is sent on to the thread that would have had it, which gets it as it
 * was.
 */
#pragma once

#include "tracer.h"

/* At a thread's stop for a signal that is not ignored. True if the thread must not get it. */
bool stray_signal_send_home(struct tracer *tracer, struct tracee *tracee, int signal);

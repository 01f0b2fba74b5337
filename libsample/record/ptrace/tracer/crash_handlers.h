/*
 * Beside perf, the tracer leaves before a crash handler runs. Such a handler often starts a
 * debugger or a dump writer, which could not attach to a traced thread.
 *
 * Only the tracer's exit detaches all threads without waking them. So the crashing thread is held
 * at its signal while the recorder ends the episode (../kernel_time.h), usually for milliseconds.
 */
#pragma once

#include "call_tracing.h"

/* If the stop is for a crash that the program handles, holds the thread and asks to leave. */
MUST_USE sp_error *crash_handlers_hold(struct tracer *tracer, struct tracee *tracee,
                                       const struct stop *stop);
/* Detaches the held threads if other threads have kept the tracer from leaving for too long. */
MUST_USE sp_error *crash_handlers_end_overdue_holds(struct tracer *tracer, int64_t now);
/* Delivers the held signals, whose handlers start once the tracer has exited. */
void crash_handlers_release(struct tracer *tracer);

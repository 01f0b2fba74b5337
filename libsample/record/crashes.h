/*
 * Children that crash. The command's status need not show one, as in a pipeline, and yet the run
 * has then done less work. The tracer is told every status; for the perf engine, see
 * crashes_source.
 */
#pragma once

#include "source.h"

extern const struct source_kind crashes_source;

/* Warns if `status`, as wait() gives it, is that of a crash. */
MUST_USE sp_error *crash_note(struct recorder *recorder, const char *name, int status);

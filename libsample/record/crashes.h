/*
 * Detects crashed children, and processes that the OOM killer ends. The command's exit status may
 * hide a crash, as in a pipeline, although the run did less work. crashes_source learns statuses
 * through pidfds, and the tracer from wait().
 */
#pragma once

#include "source.h"

extern const struct source_kind crashes_source;

bool is_crash_signal(int signal);
/* Adds a warning if `status`, from wait(), indicates a crash. */
MUST_USE sp_error *warn_if_crashed(struct recorder *recorder, const char *name, int status);

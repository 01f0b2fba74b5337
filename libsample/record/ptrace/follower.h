/*
 * A tracer beside perf that samples nothing. It only holds each new process and program, and a
 * process that has loaded a library, until the breakpoints for timed calls are set (../calls/).
 * Like the ptrace engine, it follows every thread and resumes what an ignored signal interrupts.
 *
 * Where ptrace is denied, the recording goes on without it.
 */
#pragma once

#include "libsample/record/source.h"

/* Prepare it before the perf engine. */
extern const struct source_kind follower_source;

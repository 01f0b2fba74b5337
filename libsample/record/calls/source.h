/*
 * Counts and times the calls of one function with the processor's breakpoints, so the program's
 * code is never changed. trace/calls/ turns the hits into a profile.
 *
 *   1. calibration.h checks that breakpoints work, and measures their cost.
 *   2. A tracer holds each new process and program, and one that has loaded a library
 *      (ptrace/tracer/breakpoints.h). It is the engine, or else a follower (ptrace/follower.h).
 *   3. locator.h finds the function among the process's mappings.
 *   4. Under perf, perf_breakpoints.h opens events for the entry and for the exits that
 *      exit_choice.h picks. Under ptrace the tracer sets the breakpoints, and reads each call's
 *      return address at its entry.
 *   5. The tracer resumes the process.
 *
 * Without a tracer, perf's own records start step 3, and calls until then are missed.
 * Each hit costs microseconds, so above a rate all breakpoints are removed for a while.
 */
#pragma once

#include "libsample/record/source.h"

/* Prepare it after the engine. */
extern const struct source_kind calls_source;

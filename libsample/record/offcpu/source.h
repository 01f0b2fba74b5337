/*
 * Off-CPU sampling for the perf engine. Context-switch records give the exact times of each wait.
 * At each tick, source.c takes one off-CPU sample of every thread that has newly blocked:
 *
 *   sampler.h           reads its position and stack through /proc, without waking it
 *   wait_decoder.h      decodes from its system call what it waits for
 *   futexes.h           recognizes locks and reads their holders
 *   switch_registers.h  adds the registers that /proc omits, where unwinding needs them
 *   short_waits.h       samples the waits that fall between ticks
 *
 * The ptrace engine shares the first three. A sample is valid only if a single wait spans the whole
 * read. Wake-ups come from a tracepoint (wakes.h) or from polling the threads' states in turn.
 */
#pragma once

#include "libsample/record/source.h"

extern const struct source_kind offcpu_source;

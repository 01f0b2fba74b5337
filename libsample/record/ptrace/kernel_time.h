/*
 * Shows which lines cause kernel time, where the perf engine may not sample the kernel.
 *
 * perf goes on recording everything else. A process's CPU time beyond perf's samples is its kernel
 * time. Once that is notable, a tracer attaches to the process, and reports only the samples that
 * it takes in a system call or a page fault. They are estimates, charged against that kernel time.
 * For wall time it samples the process's short waits too, in place of the readers (offcpu/).
 * When no traced process needs it any more, the tracer leaves; one such stay is an *episode*.
 *
 * Nobody asked for ptrace here, so the tracer stays away from whatever it could change: it lets go
 * of a process at exec, and of a child at its start, and tracer/attach.h refuses some processes.
 *
 * The tracer's events arrive in batches. Other sources cannot wait that long for theirs, so these
 * are merged into the stream later, in the channel.
 */
#pragma once

#include "libsample/record/source.h"

/* Prepare it before the perf engine. */
extern const struct source_kind kernel_time_source;

/* Whether the options allow it, and perf needs it. */
bool kernel_time_is_wanted(const struct record_options *options);

/*
 * Labels the samples that perf takes inside a system call, where it may sample the kernel.
 *
 * Such a sample has the thread's registers at the call, but is read when the call is long over. Its
 * descriptor may have been reused by then, so it gets no `resource`. x86-64 does not keep the
 * call's number, which is read from the code where that loads it just before.
 * Otherwise the trace names the call by its kernel frames (trace/call_labels.h).
 */
#pragma once

#include "libsample/record/source.h"

extern const struct source_kind kernel_samples_source;

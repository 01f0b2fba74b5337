/*
 * The CPU time of the threads that the kernel runs inside a process, such as io_uring's iou-wrk and
 * iou-sqp. They never enter user space, so only perf events that include the kernel can sample
 * them. A tracer is not told of them, and must not stop them: that cuts their reads short.
 *
 * This source polls their run time, and reports it as unsampled time of the named thread. What a
 * worker uses between the last poll and its exit has no thread.
 */
#pragma once

#include "source.h"

extern const struct source_kind kernel_workers_source;

/* Call once the engine is prepared. */
bool kernel_workers_are_unsampled(const struct recorder *recorder);

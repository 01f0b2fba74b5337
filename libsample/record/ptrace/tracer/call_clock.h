/*
 * A thread's running, runnable and waiting time, without what its stops cost.
 *
 * Between two stops, schedstat gives the first two. The rest is waiting only if the thread blocked;
 * otherwise it is the tracer's delay. The wait for a CPU after a stop is the tracer's doing too.
 */
#pragma once

#include "tracer.h"

/* At each stop, after reading the thread's times. `hit_ns` is 0 unless it is a breakpoint's. */
void call_clock_advance(const struct tracer *tracer, struct tracee *tracee, int64_t hit_ns);
/* At a call's entry. Only differences within a call are accurate. */
void call_clock_start(struct tracee *tracee);

/*
 * A thread's running, runnable and waiting time, without what its stops cost.
 *
 * Between two stops, schedstat gives the first two. The rest is waiting only if the thread blocked;
 * otherwise it is the tracer's delay. The wait for a CPU after a stop is the tracer's doing too.
 */
#pragma once

#include "tracer.h"

/* A probe is a hit that directly follows another, and so shows what one costs. */
enum stop_cost { STOP_IS_OTHER, STOP_IS_HIT, STOP_IS_PROBE };

/* At each stop, after reading the thread's times. */
void call_clock_advance(struct tracer *tracer, struct tracee *tracee, enum stop_cost kind);
/* At a call's entry. Only differences within a call are accurate. */
void call_clock_start(struct tracee *tracee);

/*
 * The perf engine. The kernel samples from a timer or a counter (events.h) and writes records into
 * per-CPU rings (ring.h). A stream (stream.h) is one perf event, opened for every target on every
 * CPU (access.h); each round decodes its rings into the recorder's queue. Mappings, forks and exits
 * have their own stream, so that a flood of samples cannot displace them. On an oversubscribed
 * machine, drain_threads.h helps to empty the rings. prompt_readers.h adds what a sample
 * lacks, such as Python's frames.
 *
 * A *clock* is a perf event that samples CPU time. Its period must not synchronize with the
 * program. periods.h varies the period that new threads inherit. period_jitter.h varies a running
 * clock's, which is impossible for an inherited one, so private_clocks.h opens busy threads their
 * own. Two invariants keep the result unbiased: a sample's weight is the period that preceded it,
 * and where two clocks cover a thread, only one's samples are accepted.
 */
#pragma once

#include "libsample/record/source.h"

extern const struct source_kind perf_source;

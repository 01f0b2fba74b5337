/*
 * The link register and frame pointer with which each thread last left its CPU. They take the right
 * to sample in the kernel, and are asked for only where stacks cannot do without.
 */
#pragma once

#include "look.h"

#include "libsample/base/keyed.h"
#include "libsample/record/perf/stream.h"

struct departure {
    uint64_t time;
    struct wait_position position;
};

/* All zeros is a fresh one. */
struct departures {
    struct stream *switches; /* NULL if they are not asked for */
    KEYED(struct departure) by_thread;
};

/* Adds them to a stream of switches that is not open yet. */
void departures_ask(struct departures *departures, struct stream *switches);
/* Completes the registers of a look that began at `looked_at`. */
MUST_USE sp_error *departures_complete(struct departures *departures, struct event *look);
void departures_forget(struct departures *departures, uint32_t tid);

/* Writes the ledger's aggregates to a profile. */
#pragma once

#include "shown_stacks.h"

#include "calls/timer.h"
#include "heap/heap.h"
#include "libsample/trace/accounting/ledger.h"

struct trace_writer {
    struct ledger *ledger;
    struct label_sets *label_sets;
    const struct heap *heap;
    const struct call_timer *calls;
    struct interner metric_names;
    VEC(sp_metric) metrics;
    struct arena units;
    struct shown_stacks stacks; /* the owner updates these before each write */

    uint32_t waits_metric; /* 0 if waits are not counted */
    int64_t start_us;      /* 0 if the events have no times */

    /* Accumulated over all writes: */
    int64_t truncated, unnamed, guessed, followed, tail_calls;
    struct interner known_sources;
};

void trace_writer_free(struct trace_writer *writer);
MUST_USE sp_error *trace_writer_add_metric(struct trace_writer *writer, sp_metric metric,
                                           uint32_t *id);
/* Adds what has changed since the last write. Every site must have been symbolized. */
MUST_USE sp_error *trace_writer_write(struct trace_writer *writer, sp_profile *profile,
                                      const char *run);
/* Makes the next write include everything. */
MUST_USE sp_error *trace_writer_rewind(struct trace_writer *writer);

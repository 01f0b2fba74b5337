/* From the ledger's tallies to a profile. */
#pragma once

#include "heap/heap.h"
#include "libsample/trace/accounting/ledger.h"
#include "shown_stacks.h"

/* All zeros, with the pointers set, is a fresh one. */
struct trace_writer {
    struct ledger *ledger;
    const struct label_sets *label_sets;
    const struct heap *heap;
    struct interner metric_names;
    VEC(sp_metric) metrics;
    struct arena units;
    struct shown_stacks stacks; /* its owner updates them before each write */

    int64_t start_us; /* 0 if the events have no times */

    /* Of all that has been written: */
    int64_t truncated, unnamed, followed, tail_calls;
    struct interner noted_sources;
};

void trace_writer_free(struct trace_writer *writer);
MUST_USE sp_error *trace_writer_add_metric(struct trace_writer *writer, sp_metric metric,
                                           uint32_t *id);
/* Adds what has changed since the last write. Every site must have been named. */
MUST_USE sp_error *trace_writer_write(struct trace_writer *writer, sp_profile *profile,
                                      const char *run);
/* Makes the next write a whole one. */
MUST_USE sp_error *trace_writer_rewind(struct trace_writer *writer);

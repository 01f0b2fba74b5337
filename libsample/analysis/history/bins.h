/*
 * The axis of a history. For one recording, the bins are its intervals. Where recordings
 * overlap, each bin follows the interval that reaches furthest, and the others are divided among
 * bins in proportion. A time that nothing covers has no bin.
 */
#pragma once

#include "history.h"

struct bin_part {
    const struct slice *slice;
    double to_rate; /* turns the slice's costs into the bin's cost per second */
};

struct bin {
    int64_t start_ns, end_ns;
    double total;      /* per second */
    double samples;    /* 0 if unknown */
    double recordings; /* how many cover it, on average */
    size_t first_part, end_part;
};

struct bins {
    VEC(struct bin) list;
    VEC(struct bin_part) parts;
};

/* Sorts the slices, which the bins borrow. */
MUST_USE sp_error *bins_build(struct cost_history *history, struct bins *bins);
void bins_free(struct bins *bins);

#define each_part(part, bins, bin)                                              \
    for (const struct bin_part *part = (bins)->parts.items + (bin)->first_part; \
         part < (bins)->parts.items + (bin)->end_part; part++)

#define each_entry(entry, slice)                               \
    for (const struct history_entry *entry = (slice)->entries; \
         entry < (slice)->entries + (slice)->entry_count; entry++)

static inline double bin_seconds(const struct bin *bin)
{
    return (double)(bin->end_ns - bin->start_ns) / NS_PER_S;
}

/* Fills `rates`, which has a row for each column with a value for each bin. `columns` maps
 * functions to `count` columns, from `first_column` on; others are skipped. */
void bins_fill_rates(const struct bins *bins, const uint32_t *columns, size_t first_column,
                     size_t count, enum history_cost cost, float *rates);

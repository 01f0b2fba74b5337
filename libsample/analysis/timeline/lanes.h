/*
 * Analyses that depend on when samples were taken.
 *
 * A profile aggregates samples by stack and labels, and its timeline lists the moments of each.
 * lanes_build() turns the moments of the selected samples into one lane per thread and run: spans
 * sorted by start time and clipped to the selected range, each with its share of the sample's
 * value. Lane totals plus `untimed` equal the selection's total. Lanes borrow from the stacks.
 *
 *   activity      rasterizes lanes into fixed-width strips
 *   call_spans    merges consecutive spans that are inside the same call
 *   bursts        picks the call spans that are one-off stalls
 *   locks         charges lock waits to the waiters, and to what the holder was doing
 *   replay        orders each thread's samples for export, with exact integer values
 *   growth        heap size over time, read from the moments directly
 *   idle_threads  threads to hide from wall-time reports; needs no timestamps
 */
#pragma once

#include "libsample/analysis/select/warnings.h"

struct span {
    int64_t start_us, duration_us;
    double value;    /* in the selected metric */
    uint32_t sample; /* for stacks_sample() */
};

struct lane {
    const char *run, *comm, *command; /* from the last span; "" if unknown */
    int64_t pid, tid;
    struct span *first, *end;
    int64_t start_us, end_us;
    double total;
};

struct lanes {
    VEC(struct lane) list; /* sorted by start time; none is empty */
    VEC(struct span) spans;
    int64_t start_us, end_us;
    double untimed; /* the part of the total that is in no lane */
};

#define each_span(span, lane) \
    for (const struct span *span = (lane)->first; span < (lane)->end; span++)

/* Fails with the code "no-times" if the profile has no timestamps. */
MUST_USE sp_error *lanes_build(const struct stacks *stacks, struct warnings *warnings,
                               struct lanes *lanes);
void lanes_free(struct lanes *lanes);

/* Maps each label set to a dense thread index. Threads are distinct across runs. */
MUST_USE sp_error *number_threads(const sp_profile *profile, id_vec *thread_of_labels,
                                  size_t *count);
/* Copies a sample's run, names and ids into the lane. */
void lane_identify(const struct stacks *stacks, uint32_t sample, struct lane *lane);

MUST_USE static inline sp_error *expand_sample(const struct stacks *stacks, uint32_t index,
                                               id_vec *frames)
{
    sp_sample sample = stacks_sample(stacks, index);
    return stacks_expand(stacks, &sample, frames);
}

static inline int64_t span_end(const struct span *span)
{
    return span->start_us + span->duration_us;
}

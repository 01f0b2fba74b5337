/* Without switch records, a late recorder misses some of a thread's time. If the samples on both
 * sides of a short gap agree, the critical path guesses that the same code filled it. */
#pragma once

#include "libsample/trace/accounting/aggregates.h"
#include "libsample/trace/address_space/stacks.h"

/* An on-CPU sample or a run-queue wait on the path. */
struct path_sample {
    uint32_t span;
    bool on_cpu;
    struct entry entry;
};

typedef VEC(struct path_sample) path_sample_vec;

/* Replaces the samples with the gaps between them whose stack can be inferred. */
MUST_USE sp_error *gaps_find(struct stack_table *stacks, path_sample_vec *samples);

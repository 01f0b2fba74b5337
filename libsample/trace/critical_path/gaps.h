/*
 * Without switch records a late recorder misses some of a thread's time. Where the samples on both
 * sides of a short gap agree, the critical path can guess what filled it.
 */
#pragma once

#include "libsample/trace/accounting/aggregates.h"
#include "libsample/trace/address_space/stacks.h"

/* A sample, or a wait for a CPU, that lies on the path. */
struct mark {
    uint32_t leg;
    bool is_sample;
    struct entry entry;
};

typedef VEC(struct mark) mark_vec;

/* Replaces the marks with the gaps between them that can be placed. */
MUST_USE sp_error *gaps_find(struct stack_table *stacks, mark_vec *marks);

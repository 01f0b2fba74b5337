/*
 * What sums hide: stretches in which a thread stayed in one function far longer than the rest of
 * the run explains. specs/statistics.md has the rule.
 */
#pragma once

#include "lanes.h"

struct burst {
    uint32_t row;
    const struct lane *lane;
    int64_t start_us, end_us;
    double value, self; /* of the function in that stretch, with and without its callees */
    bool interrupts;    /* the thread does the same after it as before */
};

typedef VEC(struct burst) burst_vec;

/* The longest first. */
MUST_USE sp_error *bursts_find(const struct stacks *stacks, const struct lanes *lanes,
                               burst_vec *bursts);
/* The longest that is worth a reader's attention unasked; its `lane` is NULL if there is none. */
MUST_USE sp_error *large_burst_find(const struct stacks *stacks, const struct lanes *lanes,
                                    struct burst *burst);

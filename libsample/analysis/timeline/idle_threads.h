/* Threads that barely ran and that nothing waited for. They would dominate a wall-time report. */
#pragma once

#include "libsample/analysis/select/stacks.h"
#include "libsample/base/text.h"

struct idle_threads {
    size_t count;
    int64_t total;
    VEC(bool) has_sample; /* by sample; empty if no thread is idle */
    struct text names;    /* the first few distinct names */
};

/* Finds none unless the metric is wall time and at least one thread is not idle. */
MUST_USE sp_error *idle_threads_find(const struct stacks *stacks, struct idle_threads *idle);
void idle_threads_free(struct idle_threads *idle);

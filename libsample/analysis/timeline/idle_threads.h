/* In wall time: the threads that never ran, or hardly, and that nothing waited for. */
#pragma once

#include "libsample/analysis/select/stacks.h"

#include "libsample/base/text.h"

struct idle_threads {
    size_t count;
    int64_t total;
    VEC(bool) has_sample; /* by sample; empty if there is no such thread */
    struct text names;    /* the first few that differ */
};

#define SCOPED_IDLE_THREADS SCOPED(idle_threads_free) struct idle_threads

/* There are none in another metric, or where no thread is left to show. */
MUST_USE sp_error *idle_threads_find(const struct stacks *stacks, struct idle_threads *idle);
void idle_threads_free(struct idle_threads *idle);

/* Without an exit to walk back from, each instant is shared among the threads that are awake. */
#pragma once

#include "path.h"

/* Borrows from the history. */
struct sharing {
    concurrency_vec awake;
    int64_t awake_ns; /* the time for which at least one thread is awake */
    span_vec waits;   /* when none is awake, the time goes to the last thread to block */
};

MUST_USE sp_error *sharing_find(struct sharing *sharing, const struct history *history,
                                int64_t start, int64_t end);
void sharing_free(struct sharing *sharing);
/* The number of threads that share a sample; 0 unless its thread was awake at a shared time. */
int64_t sharing_count(const struct sharing *sharing, const struct thread_history *thread,
                      int64_t time);

/* Without an end to wait for, each instant is shared among the threads that are awake. */
#pragma once

#include "path.h"

/* It borrows from its history. All zeros shares nothing. */
struct sharing {
    crowd_vec awake;
    int64_t awake_ns; /* for which any thread is */
    leg_vec waits;    /* with none awake, the last to block has the time */
};

MUST_USE sp_error *sharing_find(struct sharing *sharing, const struct history *history,
                                int64_t start, int64_t end);
void sharing_free(struct sharing *sharing);
/* Among how many a sample is shared; 0 unless its life was awake at a time that is shared. */
int64_t sharing_count(const struct sharing *sharing, const struct life *life, int64_t time);

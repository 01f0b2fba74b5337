/* Exact wakers, from the sched_waking tracepoint. Requires root. */
#pragma once

#include "libsample/record/perf/stream.h"

struct wakes {
    struct stream stream;
    size_t flags_offset, pid_offset; /* in a record */
};

/* Succeeds without producing events if the tracepoint is unavailable. */
MUST_USE sp_error *wakes_open(struct wakes *wakes, struct recorder *recorder,
                              const id_vec *threads);

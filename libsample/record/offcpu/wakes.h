/* The kernel's own word on who wakes whom, from the tracepoint sched_waking. It takes root. */
#pragma once

#include "libsample/record/perf/stream.h"

struct wakes {
    struct stream stream;
    size_t flags_offset, pid_offset; /* in a record */
};

/* Where the tracepoint is denied, there are simply none. */
MUST_USE sp_error *wakes_open(struct wakes *wakes, struct recorder *recorder,
                              const id_vec *threads);

/* Where and when the traced processes ran. */
#pragma once

#include "libsample/binary/arch/arch.h"
#include "libsample/binary/debug_files.h"

struct origin {
    const struct search_paths *paths;
    const struct arch *arch; /* NULL if stacks cannot be unwound */
    bool live;               /* the processes are running here, now, on CLOCK_MONOTONIC */
    int64_t recorded_at;     /* if not live: when, in Unix seconds, or 0 */
    bool lacks_threads;      /* the ids in its events are made up */
};

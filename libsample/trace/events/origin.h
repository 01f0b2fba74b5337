/* Where and when the traced processes ran. */
#pragma once

#include "host.h"

#include "libsample/binary/arch/arch.h"
#include "libsample/binary/elf/debug_files.h"

struct origin {
    struct host host;
    const struct search_paths *paths;
    const struct arch *arch; /* NULL if stacks cannot be unwound */
    bool live;           /* the processes are running on the host, and times are CLOCK_MONOTONIC */
    int64_t recorded_at; /* if not live: the recording's time in Unix nanoseconds, or 0 */
    bool lacks_threads;  /* the events' pids and tids are synthetic */
};

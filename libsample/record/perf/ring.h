/* The kernel's ring buffers, one for each CPU and kind of record, and how large they may be. */
#pragma once

#include "libsample/base/vec.h"
#include "libsample/trace/perf_record.h"

#include <linux/perf_event.h>

/* It hangs on an event of our own thread, so it outlasts every thread that writes to it. */
struct ring {
    int fd; /* -1 until it is mapped */
    struct perf_event_mmap_page *header;
    size_t mapped_size;
};

/* False, with errno; *was_refused tells the event's failure from that of its memory. */
bool ring_map(struct ring *ring, uint32_t cpu, size_t size, size_t wake_at, bool *was_refused);
void ring_unmap(struct ring *ring);
/*
 * Hands each waiting record to `consume`, which must not keep it. *was_full is set if one of
 * `largest` bytes would not have fitted behind the last.
 */
MUST_USE sp_error *ring_drain(struct ring *ring, size_t largest, bool *was_full,
                              sp_error *(*consume)(void *context, struct perf_record record),
                              void *context);

struct ring_sizes {
    size_t samples, tasks, switches;
};

enum { SMALLEST_SAMPLE_RING = 1 << 15, SMALLEST_RING = 1 << 13 };

/* The largest that the limits on locked memory allow, with some left for the user's other tools. */
struct ring_sizes ring_sizes_for(size_t cpu_count, size_t largest, bool with_switches);
MUST_USE sp_error *list_online_cpus(id_vec *cpus);

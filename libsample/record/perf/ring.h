/* The kernel's ring buffers, one for each CPU and kind of record, and how large they may be. */
#pragma once

#include "libsample/base/vec.h"
#include "libsample/trace/events/perf_record.h"

#include <linux/perf_event.h>

/* It hangs on an event of our own thread, so it outlasts every thread that writes to it. */
struct ring {
    int fd; /* -1 until it is mapped */
    uint32_t cpu;
    struct perf_event_mmap_page *header;
    size_t mapped_size;
};

/* False, with errno; *was_refused tells the event's failure from that of its memory. */
bool ring_map(struct ring *ring, uint32_t cpu, size_t size, size_t wake_at, bool *was_refused);
void ring_unmap(struct ring *ring);

/* How much the kernel has written to it, ever. */
static inline uint64_t ring_head(const struct ring *ring)
{
    return __atomic_load_n(&ring->header->data_head, __ATOMIC_ACQUIRE);
}

static inline bool ring_is_empty(const struct ring *ring)
{
    return __atomic_load_n(&ring->header->data_tail, __ATOMIC_ACQUIRE) == ring_head(ring);
}

#define NOTHING_HELD UINT64_MAX

struct taking {
    const struct perf_layout *layout;
    uint64_t end;   /* from ring_head(): later records are left */
    uint64_t *held; /* atomic, or NULL: set to the event's time before others can miss it */
    size_t room;    /* what was free in the ring just before the event was taken */
};

/*
 * The oldest event, for the caller to free; NULL if there is none. Any number of threads may take
 * at once: each copies a record, and keeps the copy only if no other has taken it meanwhile.
 */
MUST_USE sp_error *ring_take(struct ring *ring, struct taking *taking, struct event **event);

struct ring_sizes {
    size_t samples, tasks, switches;
};

enum { SMALLEST_SAMPLE_RING = 1 << 15, SMALLEST_RING = 1 << 13 };

/* The largest that the limits on locked memory allow, with some left for the user's other tools. */
struct ring_sizes ring_sizes_for(size_t cpu_count, size_t largest, bool with_switches);
MUST_USE sp_error *list_online_cpus(id_vec *cpus);

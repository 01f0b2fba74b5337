/* The kernel's ring buffers, one per CPU and stream, and their sizes. */
#pragma once

#include "libsample/base/vec.h"
#include "libsample/trace/events/perf_record.h"

#include <linux/perf_event.h>

/* Belongs to an event on our own thread, so it outlives every thread that writes to it. */
struct ring {
    int fd; /* -1 until it is mapped */
    uint32_t cpu;
    struct perf_event_mmap_page *header;
    size_t mapped_size;
};

/* On failure sets errno, and *was_refused if perf_event_open failed rather than mmap. */
bool ring_map(struct ring *ring, uint32_t cpu, size_t size, size_t wake_at, bool *was_refused);
void ring_unmap(struct ring *ring);

/* Total bytes that the kernel has written. */
static inline uint64_t ring_head(const struct ring *ring)
{
    return __atomic_load_n(&ring->header->data_head, __ATOMIC_ACQUIRE);
}

static inline bool ring_is_empty(const struct ring *ring)
{
    return __atomic_load_n(&ring->header->data_tail, __ATOMIC_ACQUIRE) == ring_head(ring);
}

#define NOTHING_HELD UINT64_MAX

struct ring_cursor {
    const struct perf_layout *layout;
    uint64_t end;   /* from ring_head(): later records are not read */
    uint64_t *held; /* atomic, or NULL: gets the event's time before it leaves the ring */
    size_t room;    /* free bytes in the ring just before the event was taken */
};

/* Takes the oldest event, for the caller to free; NULL if there is none. Thread-safe: each caller
 * copies a record, and keeps the copy only if no other thread consumed the record meanwhile. */
MUST_USE sp_error *ring_take(struct ring *ring, struct ring_cursor *cursor, struct event **event);

enum { MAX_PERF_RECORD = 1 << 16 };

/* Decodes the last sample between two positions, whether or not it was consumed. The event borrows
 * the ring, or `joined`, which has MAX_PERF_RECORD bytes. */
bool ring_peek_last_sample(const struct ring *ring, const struct perf_layout *layout,
                           uint64_t start, uint64_t end, uint8_t *joined, struct event *sample);

struct ring_sizes {
    size_t samples, tasks, switches, calls;
};

enum { MIN_SAMPLE_RING = 1 << 15, MIN_RING = 1 << 13 };

/* The largest sizes within the locked-memory limits, leaving some for the user's other tools. */
struct ring_sizes ring_sizes_for(size_t cpu_count, size_t largest, bool with_switches,
                                 bool with_calls);
MUST_USE sp_error *list_online_cpus(id_vec *cpus);

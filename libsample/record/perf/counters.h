/* The perf_event_open descriptors of one recording, and a ring buffer for each CPU. */
#pragma once

#include "events.h"

#include "libsample/record/engine.h"
#include "libsample/trace/perf_record.h"

#include <linux/perf_event.h>

struct ring {
    int fd, cpu;
    struct perf_event_mmap_page *header;
    size_t mapped_size;
};

struct counters {
    struct perf_event_attr attributes;
    const struct event_type *event;
    VEC(int) fds;
    VEC(struct ring) rings;
    id_vec threads; /* those that were attached to */
};

MUST_USE sp_error *counters_open(struct counters *counters, struct engine *engine, bool *denied);
/* Stops sampling, and reads the event's total and the kernel's count of lost records. */
void counters_stop(struct counters *counters, int64_t *total, int64_t *lost);
void counters_close(struct counters *counters);

/* Hands each waiting record to `consume`, which must not keep it. */
MUST_USE sp_error *ring_drain(struct ring *ring,
                              sp_error *(*consume)(void *context, struct perf_record record),
                              void *context);

/* One perf event, opened for each target on each CPU, and the rings for its records. */
#pragma once

#include "access.h"
#include "drain_threads.h"

#include "libsample/record/recorder.h"

struct counter {
    int fd;
    uint32_t tid, cpu;
    bool is_signalling; /* see prompt_readers.h */
};

struct stream_ring {
    struct ring ring;
    size_t slot;        /* in the recorder's `watched` */
    uint64_t last_time; /* of its latest record */
};

/* Zero-initialize, and set the fields up to `accept`. */
struct stream {
    struct recorder *recorder;
    struct perf_event_attr attributes;
    enum gap_kind gap;   /* what an overflow loses; GAP_NONE if only samples */
    size_t wake_divisor; /* wake when 1/N of a ring is full; 0 for every record */
    bool limits_rounds;  /* a round may leave records for the next */
    void *context;
    /* May change an event before it is posted, or drop it by returning false. May be NULL. */
    bool (*accept)(void *context, struct event *event);

    VEC(struct stream_ring) rings; /* indexed by possible CPU */
    size_t ring_size;
    VEC(struct counter) counters;
    int64_t clock_offset;
    int64_t next_hotplug_poll;
    uint64_t lost;
    bool has_more; /* the last round left records behind */
    bool was_nearly_full;
    struct drainers drainers;
};

/* Maps a ring for each online CPU, halving `size` as needed. */
MUST_USE sp_error *stream_map(struct stream *stream, size_t size, size_t minimum, bool *denied);
/* Opens an inheritable event for each of `threads`. For a command, the thread is our own and never
 * enables the event, so only its children are counted, from their exec. */
MUST_USE sp_error *stream_open(struct stream *stream, const id_vec *threads, bool *denied);
/* Adds a counter that writes to the rings. If it cannot be opened, clears *opened and sets
 * errno. */
MUST_USE sp_error *stream_add_counter(struct stream *stream, struct perf_event_attr *attributes,
                                      uint32_t tid, uint32_t cpu, bool *opened);
/* Attributes for a non-inherited counter that samples like the stream's. */
struct perf_event_attr stream_own_attributes(const struct stream *stream);
struct perf_layout stream_layout(const struct stream *stream);
/* The last counter takes its place. */
void stream_remove_counter(struct stream *stream, int fd);
void stream_close_counters(struct stream *stream);
MUST_USE sp_error *stream_enable(struct stream *stream);
/* Sets whether its rings can start a round. */
void stream_watch(struct stream *stream, bool watches);
bool stream_has_woken(const struct stream *stream);
MUST_USE sp_error *stream_collect(struct stream *stream, int64_t now);
/* Starts drain threads until there are at least `threads`. */
MUST_USE sp_error *stream_start_drainers(struct stream *stream, size_t threads);

struct stream_totals {
    int64_t count, running_ns, lost;
};

/* Sums the first `counter_count` counters. */
struct stream_totals stream_read(const struct stream *stream, size_t counter_count);
/* Disables the counters and posts the remaining records. */
MUST_USE sp_error *stream_stop(struct stream *stream);
void stream_free(struct stream *stream);

/* The threads to open a stream for. */
MUST_USE sp_error *list_target_threads(const struct recorder *recorder, id_vec *threads);

/* One perf event, opened for each target on each CPU, and the rings that its records come through.
 */
#pragma once

#include "access.h"
#include "drain_threads.h"

#include "libsample/record/recorder.h"

struct counter {
    int fd;
    uint32_t tid, cpu;
};

struct stream_ring {
    struct ring ring;
    size_t slot;        /* in the recorder's `watched` */
    uint64_t last_time; /* of its latest record */
};

/* All zeros, with the fields up to `accept` set, is a fresh one. */
struct stream {
    struct recorder *recorder;
    struct perf_event_attr attributes;
    enum gap_kind gap;   /* what a full ring leaves unknown; GAP_NONE if that is only samples */
    size_t wake_divisor; /* a round starts when this part of a ring is full; 0 for each record */
    bool takes_portions; /* a round may leave records for the next */
    void *context;
    /* May change an event before it is posted, or drop it by returning false. May be NULL. */
    bool (*accept)(void *context, struct event *event);

    VEC(struct stream_ring) rings; /* by CPU, for all that are possible */
    size_t ring_size;
    VEC(struct counter) counters;
    int64_t clock_offset;
    int64_t next_look_at_cpus;
    uint64_t lost;
    bool has_more; /* the latest did */
    bool was_nearly_full;
    struct relief relief;
};

/* Maps rings of this size, or smaller ones if need be, for the CPUs that are online. */
MUST_USE sp_error *stream_map(struct stream *stream, size_t size, size_t least, bool *denied);
/*
 * Opens the event for each of `threads`, to be inherited. For a command that is our own thread,
 * which never enables it, so its children alone are counted, from their exec.
 */
MUST_USE sp_error *stream_open(struct stream *stream, const id_vec *threads, bool *denied);
/* One more counter that writes to the rings; false with errno if it cannot be opened. */
MUST_USE sp_error *stream_add_counter(struct stream *stream, struct perf_event_attr *attributes,
                                      uint32_t tid, uint32_t cpu, bool *opened);
/* For a counter of one thread alone, which samples as the stream's do. */
struct perf_event_attr stream_own_attributes(const struct stream *stream);
/* The last counter takes its place. */
void stream_remove_counter(struct stream *stream, int fd);
void stream_close_counters(struct stream *stream);
MUST_USE sp_error *stream_enable(struct stream *stream);
/* Whether its rings can start a round. */
void stream_watch(struct stream *stream, bool watches);
bool stream_has_woken(const struct stream *stream);
MUST_USE sp_error *stream_collect(struct stream *stream, int64_t now);
/* Has at least so many threads help to empty the rings, from now on. */
MUST_USE sp_error *stream_want_relief(struct stream *stream, size_t threads);

struct stream_totals {
    int64_t count, running_ns, lost;
};

/* Of the first so many counters. */
struct stream_totals stream_read(const struct stream *stream, size_t counter_count);
/* Stops it, and posts what is left. */
MUST_USE sp_error *stream_stop(struct stream *stream);
void stream_free(struct stream *stream);

/* The threads to open a stream for. */
MUST_USE sp_error *list_target_threads(const struct recorder *recorder, id_vec *threads);

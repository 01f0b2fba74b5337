/*
 * The protocol on the socket between the recorder (connection.h) and its tracer process (tracer/).
 *
 * The recorder writes bytes of `enum tracer_request`, some followed by data. The tracer writes
 * events in time order, each followed by the bytes that it points to. Two kinds of event control
 * the connection:
 *
 *   EVENT_CLOCK  all events before its time have been sent
 *   EVENT_END    the reply to a request that has one. `pid` is the tracer's, and
 *                `text` the error message, if any
 *
 * Both ends come from the same build, so structs are sent in their in-memory layout.
 */
#pragma once

#include "libsample/base/input.h"
#include "libsample/trace/events/event.h"

#define TRACER_PROGRAM "libsample-tracer-" SAMPLE_VERSION

enum { TRACER_SOCKET_FD = 3 };

struct tracer_setup {
    int64_t period_ns;
    uint32_t cpu_metric, wall_metric;
    uint32_t stack_size, recorder_pid;
    bool wall, ignores_python;
    bool is_beside_perf; /* see kernel_time.h */
    bool only_follows;   /* see follower.h */
    bool places_breakpoints;
    bool follows_command; /* the only process is the command, which has yet to call exec */
    uint32_t process_count;
    uint32_t named_count;    /* the first processes; failing to attach to one of them is an error */
    uint32_t excluded_count; /* their ids follow those of the processes */
};

enum { MAX_ENTRIES = 3 }; /* of a function and its clones; one breakpoint is left for the exit */

/* Where a process's breakpoints go. An address of 0 is none. */
struct placement {
    uint32_t pid;
    bool loops_to_entry;
    uint64_t entries[MAX_ENTRIES];
    uint64_t loader;
    int64_t hit_ns; /* a first estimate of the CPU time of a hit */
};

enum tracer_request {
    /* Each of these two starts the tracing, and is followed by a setup and its process ids. */
    REQUEST_ENGINE = 's',
    REQUEST_EPISODE = 'e', /* no reply; another may follow the reply to REQUEST_DETACH */

    REQUEST_ATTACH = 'a', /* followed by a pid; no reply, but an EVENT_UNSAMPLED if it is refused */
    REQUEST_PLACE = 'p',  /* followed by a placement; no reply */
    REQUEST_FLUSH = 'f',  /* send the next batch now; no reply */
    REQUEST_TIMES = 't',  /* post all threads' times so far */
    REQUEST_DETACH = 'l',
};

MUST_USE sp_error *protocol_pack(byte_vec *outbox, const struct event *event);
/* Removes the first event from `bytes`, and points into them. False if it is incomplete. */
bool protocol_unpack(struct bytes *bytes, struct event *event);
/* Removes `size` sent or unpacked bytes from the front. */
void protocol_consume(byte_vec *box, size_t size);

/*
 * The socket between the recorder and its tracer process.
 *
 * The recorder writes one `struct tracer_setup`, followed by the process ids that it counts, and
 * from then on single bytes of `enum tracer_request`. The tracer writes events in time order, each
 * with the bytes that it points to. Two kinds of event steer the link:
 *
 *   EVENT_CLOCK  all events before its time have been sent
 *   EVENT_END    the tracer has started, or has served the setup or a request. `pid` is its own,
 *                and `text` the message of an error, if there was one
 *
 * Both ends come from one build, so the structs travel as they are.
 */
#pragma once

#include "libsample/base/input.h"
#include "libsample/trace/events/event.h"

#define TRACER_PROGRAM "libsample-tracer-" SAMPLE_VERSION

enum { TRACER_LINK_FD = 3 };

struct tracer_setup {
    int64_t period_ns;
    uint32_t cpu_metric, wall_metric;
    uint32_t stack_size;
    bool wall;
    bool follows_command; /* the only process is the command, which has yet to call exec */
    uint32_t process_count;
    uint32_t named_count; /* the first processes; failing to attach to one of them is an error */
};

enum tracer_request {
    REQUEST_TIMES = 't', /* post all threads' times up to now */
    REQUEST_LEAVE = 'l',
};

MUST_USE sp_error *link_pack(byte_vec *outbox, const struct event *event);
/* Takes the first event off `bytes`, which it then borrows from. False if it is not whole yet. */
bool link_unpack(struct bytes *bytes, struct event *event);
/* Drops what has been sent or unpacked from the front. */
void link_consume(byte_vec *box, size_t size);

/*
 * The recorder's end of the socket to a tracer.
 *
 * The tracer (tracer/tracer.h) runs in its own process group and is not the recorder's child. It
 * therefore outlives a recorder that is killed or crashes, keeps resuming the program while the
 * recorder is suspended, and is not counted among the command's descendants.
 */
#pragma once

#include "protocol.h"

#include "libsample/record/source.h"

enum { MAX_PTRACE_RATE = 4000 }; /* at a higher rate, a thread would do little but stop */

struct connection {
    struct source *source;
    /* Gets each event but those that control the connection, and warnings. */
    sp_error *(*handle)(struct source *source, const struct event *event);
    int socket;
    size_t poll_slot;
    uint32_t tracer_pid;
    byte_vec inbox;
    int64_t complete_until;
    bool has_replied, has_closed;
};

/* Starts a tracer, without waiting for its first reply. Call before the command is forked, and
 * before any perf event is opened that the tracer would inherit. */
MUST_USE sp_error *connection_open(struct connection *connection, struct source *source,
                                   sp_error *(*handle)(struct source *, const struct event *));
/* Sends a request, if `size` is not 0. Its reply, if it has one, sets `has_replied`. */
MUST_USE sp_error *connection_send(struct connection *connection, const void *data, size_t size);
/* The same, but blocks until the tracer replies or exits. */
MUST_USE sp_error *connection_request(struct connection *connection, const void *data, size_t size);
/* Has the tracer follow every recorded thread, and sets the recorder's `tracer`. */
MUST_USE sp_error *connection_trace_all(struct connection *connection, struct tracer_setup setup);
MUST_USE sp_error *connection_place(struct connection *connection,
                                    const struct placement *placement);
/* Ends that, and waits until the tracer has left. */
MUST_USE sp_error *connection_detach(struct connection *connection);
/* Handles what has arrived. Warns, once, if the tracer is gone. */
MUST_USE sp_error *connection_collect(struct connection *connection);
/* After REQUEST_DETACH: no debugger can attach until the tracer's exit has detached the threads. */
void connection_await_exit(const struct connection *connection);
void connection_close(struct connection *connection);

/* The setup's fields that depend only on the options and the sampling. */
struct tracer_setup tracer_setup_of(const struct recorder *recorder);

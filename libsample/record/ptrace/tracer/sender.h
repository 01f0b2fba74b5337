/* The tracer's end of the socket (../protocol.h). It never blocks on the recorder while tracing. */
#pragma once

#include "libsample/record/ptrace/protocol.h"
#include "libsample/record/recorder.h"

/* Initially all zeros. */
struct sender {
    byte_vec outbox;
    int64_t flushed_at;
    bool is_blocked; /* the socket is full */
    bool is_closed;  /* the recorder has exited or closed the socket */
};

/* Blocks until exactly `size` bytes arrive. False if the recorder has closed the socket. */
bool read_from_recorder(void *data, size_t size);
/* Moves the recorder's queued events to the outbox, and sends them if a batch is due. */
MUST_USE sp_error *sender_send(struct sender *sender, struct recorder *recorder);
/* When the next batch is due. */
int64_t sender_deadline(const struct sender *sender);
bool sender_is_far_behind(const struct sender *sender);
/* Sends the queued events, and then the reply to a request. `error` may be NULL. */
MUST_USE sp_error *sender_reply(struct sender *sender, struct recorder *recorder,
                                const sp_error *error);
/* Blocks until the outbox is empty. */
void sender_drain(struct sender *sender);

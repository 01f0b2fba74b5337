/* The tracer's end of the link (../link.h). It never waits for the recorder while tracing. */
#pragma once

#include "libsample/record/ptrace/link.h"
#include "libsample/record/recorder.h"

/* All zeros is an open one. */
struct uplink {
    byte_vec outbox;
    int64_t flushed_at;
    bool is_blocked; /* the socket is full */
    bool is_closed;  /* the recorder has gone, or wants no more */
};

/* Waits for exactly so many bytes. False if the recorder has gone. */
bool uplink_read(void *data, size_t size);
/* Takes over the recorder's queue, and sends it if that is due. */
MUST_USE sp_error *uplink_send(struct uplink *uplink, struct recorder *recorder);
/* When the next batch is due. */
int64_t uplink_deadline(const struct uplink *uplink);
bool uplink_is_far_behind(const struct uplink *uplink);
/* Sends the queue, and the answer to a request. `error` may be NULL. */
MUST_USE sp_error *uplink_answer(struct uplink *uplink, struct recorder *recorder,
                                 const sp_error *error);
/* Waits until all has been sent. */
void uplink_drain(struct uplink *uplink);

/*
 * Carries events from the sampling thread to the one that unwinds them, so that loading a large
 * binary's tables never keeps the sources from their work.
 */
#pragma once

#include "libsample/trace/events/event.h"

#include <pthread.h>

typedef VEC(struct event *) event_vec;

enum { KNOWN_STACK_ENDS = 256 };

struct channel {
    /* The sender's own: */
    event_vec unsent;
    size_t unsent_bytes;
    size_t most_bytes; /* while the receiver has more than this to do, samples lose their stacks */
    int64_t opened_at_ns, handed_at_ns;
    bool is_urgent;
    uint64_t stack_ends[KNOWN_STACK_ENDS];

    /* Under the lock: */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    event_vec sent;
    bool is_closed, is_nudged;
    size_t bytes; /* atomic: in events that the receiver has not freed */
};

void channel_init(struct channel *channel);
void channel_free(struct channel *channel);

MUST_USE sp_error *channel_send(struct channel *channel, const struct event *event);
/* Takes over an event from event_copy(). */
MUST_USE sp_error *channel_send_owned(struct channel *channel, struct event *event);
/* Hands over what was sent, unless it can wait. With `nudge`, wakes the receiver in any case. */
MUST_USE sp_error *channel_flush(struct channel *channel, bool nudge);
void channel_close(struct channel *channel);

/* Frees the last batch, and waits a while for the next. False once the channel is closed and empty.
 */
bool channel_receive(struct channel *channel, event_vec *batch, int64_t timeout_ns);

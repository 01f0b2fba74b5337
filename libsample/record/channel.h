/* Carries events from the sampling thread to the thread that unwinds them, so that loading a large
 * binary's tables never delays the sources. */
#pragma once

#include "libsample/trace/events/event_queue.h"

#include <pthread.h>

typedef VEC(struct event *) event_vec;

enum { STACK_END_CACHE_SIZE = 256 };

struct channel {
    /* Owned by the sender: */
    struct event_queue held; /* for a late source's events to join them */
    int64_t late_from;       /* its events from this time on are still to come */
    event_vec unsent;
    size_t unsent_bytes;
    size_t max_bytes; /* beyond this backlog, samples lose their stacks */
    int64_t opened_at_ns, flushed_at_ns;
    bool is_urgent;
    uint64_t stack_ends[STACK_END_CACHE_SIZE];

    /* Under the lock: */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    event_vec sent;
    bool is_closed, has_wakeup;
    bool wants_red_zone; /* atomic: the receiver has seen many stacks that need it */
    int64_t batch_ns;    /* atomic: events that are not urgent wait this long */
    size_t bytes;        /* atomic: size of the events that the receiver has not freed */
};

void channel_init(struct channel *channel);
void channel_free(struct channel *channel);

MUST_USE sp_error *channel_send(struct channel *channel, const struct event *event);
/* Takes ownership of an event from event_copy(). */
MUST_USE sp_error *channel_send_owned(struct channel *channel, struct event *event);
/* Holds back events from this time on, as a late source may yet send some; INT64_MAX for none. */
void channel_await(struct channel *channel, int64_t time);
/* Lets held events go on, in time order. The other sources have sent all theirs up to `until`. */
MUST_USE sp_error *channel_release(struct channel *channel, int64_t until);
/* Delivers the pending events if a batch is due. `force` wakes the receiver regardless. */
MUST_USE sp_error *channel_flush(struct channel *channel, bool force);
void channel_close(struct channel *channel);

/* Frees the previous batch and waits for the next. False once closed and empty. */
bool channel_receive(struct channel *channel, event_vec *batch, int64_t timeout_ns);

/* Events arrive apart from each CPU and each source; this hands them out in time order. */
#pragma once

#include "event.h"

struct queued_event {
    uint64_t time, arrival;
    struct event *event;
};

/* All zeros is empty. */
struct event_queue {
    VEC(struct queued_event) heap;
    uint64_t arrivals;
    size_t bytes;
};

MUST_USE sp_error *event_queue_push(struct event_queue *queue, const struct event *event);
/* Takes over an event from event_copy(). */
MUST_USE sp_error *event_queue_push_owned(struct event_queue *queue, struct event *event);
/* The earliest event, for the caller to free, unless it is later than `until`. */
struct event *event_queue_pop(struct event_queue *queue, uint64_t until);
void event_queue_free(struct event_queue *queue);

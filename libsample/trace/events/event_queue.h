/* A priority queue that merges the events of all CPUs and sources into time order. */
#pragma once

#include "event.h"

struct queued_event {
    uint64_t time, arrival;
    struct event *event;
};

struct event_queue {
    VEC(struct queued_event) heap;
    uint64_t arrivals;
    size_t bytes;
};

MUST_USE sp_error *event_queue_push(struct event_queue *queue, const struct event *event);
/* Takes ownership of an event from event_copy(). */
MUST_USE sp_error *event_queue_push_owned(struct event_queue *queue, struct event *event);
/* Returns the earliest event, which the caller frees; NULL if none is due by `until`. */
struct event *event_queue_pop(struct event_queue *queue, uint64_t until);
void event_queue_free(struct event_queue *queue);

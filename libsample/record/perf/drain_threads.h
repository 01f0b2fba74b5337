/*
 * The scheduler gives the sampling thread one fair share, which among hundreds of busy threads is
 * too little to keep the rings from overflowing. Drain threads add shares: whichever gets a CPU
 * first empties the rings. They are lock-free, since any of them may be preempted for a long time.
 */
#pragma once

#include "ring.h"

#include <pthread.h>

enum { MAX_DRAIN_THREADS = 64 };

struct saved_event {
    struct saved_event *next;
    struct event *event;
    uint32_t cpu;
};

struct drain_thread {
    struct drainers *drainers;
    pthread_t thread;
    uint64_t held; /* atomic: see ring_take() */
};

struct drainers {
    VEC(struct ring) rings; /* copies of those mapped when the first thread started */
    struct perf_layout layout;
    int stop_signal;
    size_t count;
    struct drain_thread threads[MAX_DRAIN_THREADS];
    struct saved_event *saved; /* atomic: newest first */
};

/* `rings` and `layout` must be set. Failure to start a thread is ignored. All of the
 * process's threads get the caller's priority. */
void drainers_grow(struct drainers *drainers, size_t count);
/* Returns the saved events, oldest first, for the caller to free. A thread may still hold an event
 * at *held_time or later. */
struct saved_event *drainers_take(struct drainers *drainers, uint64_t *held_time);
/* Stops the threads. Their saved events can still be taken. */
void drainers_stop(struct drainers *drainers);
void drainers_free(struct drainers *drainers);
/* Thread-safe. */
void saved_events_push(struct saved_event **list, struct saved_event *saved);
void saved_events_free(struct saved_event **list);

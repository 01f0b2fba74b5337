/*
 * The scheduler gives the sampling thread one fair share, which among hundreds of busy threads is
 * too little to keep the rings from filling up. Relief threads bring more shares: whichever gets a
 * CPU first empties the rings. None of them holds a lock, as each may lose its CPU for long.
 */
#pragma once

#include "ring.h"

#include <pthread.h>

enum { MOST_RELIEF_THREADS = 64 };

struct saved_event {
    struct saved_event *next;
    struct event *event;
    uint32_t cpu;
};

struct relief_thread {
    struct relief *relief;
    pthread_t thread;
    uint64_t held; /* atomic: see ring_take() */
};

/* All zeros is one without threads. */
struct relief {
    VEC(struct ring) rings; /* copies, of those that were mapped when the first thread started */
    struct perf_layout layout;
    int stop_signal;
    size_t count;
    struct relief_thread threads[MOST_RELIEF_THREADS];
    struct saved_event *saved; /* atomic: the latest first */
};

/* `rings` and `layout` must be set. Threads that cannot be had are done without. */
void relief_grow(struct relief *relief, size_t count);
/*
 * What the threads have saved, oldest first, for the caller to free. One of them may still hold an
 * event of *held_time or later.
 */
struct saved_event *relief_take(struct relief *relief, uint64_t *held_time);
/* Ends the threads; what they have saved can still be taken. */
void relief_stop(struct relief *relief);
void relief_free(struct relief *relief);
void saved_events_free(struct saved_event **list);

/*
 * What a source of events has to offer. A recording has one or more, which the sampling thread
 * serves in rounds: it sleeps, lets each one collect, passes on all events so far in time order,
 * and lets each one act on what it has seen of them.
 */
#pragma once

#include "recorder.h"

struct source {
    const struct source_kind *kind;
    struct recorder *recorder;
    void *state; /* `state_size` zeroed bytes */
};

/* Any function may be NULL. */
struct source_kind {
    const char *name;
    size_t state_size;
    /* Before the command's process exists. *denied is set if the system does not allow this source.
     */
    sp_error *(*prepare)(struct source *source, bool *denied);
    /* Once it exists, and before it runs. Metrics are declared here, and at no later time. */
    sp_error *(*start)(struct source *source);
    /* When it next needs a round. It may say anew which of its descriptors are watched. */
    int64_t (*deadline)(struct source *source, int64_t now);
    /* Posts all that happened before `now`. */
    sp_error *(*collect)(struct source *source, int64_t now);
    /* Sees each event of every source. */
    sp_error *(*observe)(struct source *source, const struct event *event);
    sp_error *(*act)(struct source *source, int64_t now);
    /* Where a profile ends: brings `counted` up to date, and posts what was missed since the last.
     */
    sp_error *(*count)(struct source *source);
    /* Posts what is left, and leaves the target as it was. */
    sp_error *(*stop)(struct source *source);
    /* Once it has observed the last event. */
    sp_error *(*conclude)(struct source *source);
    void (*free)(struct source *source);
    /* Completes an event that depends on earlier ones, before any observes it; EVENT_NONE drops it.
     */
    sp_error *(*resolve)(struct source *source, struct event *event);
};

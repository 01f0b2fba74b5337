/* The interface of an event source. recorder.h describes the rounds that call it. */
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
    /* Runs before the command is forked. Sets *denied if the system forbids this source. */
    sp_error *(*prepare)(struct source *source, bool *denied);
    /* Runs between the command's fork and its exec. Metrics may be declared only here. */
    sp_error *(*start)(struct source *source);
    /* Returns when the next round is needed. May change which descriptors are watched. */
    int64_t (*deadline)(struct source *source, int64_t now);
    /* Posts all events before `now`. */
    sp_error *(*collect)(struct source *source, int64_t now);
    /* Receives every event of every source, in time order. */
    sp_error *(*observe)(struct source *source, const struct event *event);
    sp_error *(*act)(struct source *source, int64_t now);
    /* At the end of a profile: updates `counted`, and posts what went unsampled since the last. */
    sp_error *(*count)(struct source *source);
    /* Posts the remaining events, and restores the target. */
    sp_error *(*stop)(struct source *source);
    /* Runs after the last event was observed. */
    sp_error *(*conclude)(struct source *source);
    void (*free)(struct source *source);
    /* Before `observe`: completes an event from earlier ones. Setting EVENT_NONE drops it. */
    sp_error *(*resolve)(struct source *source, struct event *event);
};

/* The critical path: the thread that each instant of a run is charged to. */
#pragma once

#include "concurrency.h"
#include "work.h"

enum basis { BASIS_KNOWN, BASIS_GUESSED, BASIS_SHARED, BASIS_COUNT };

struct path_span {
    int64_t from, to;
    const struct thread_wait *wait; /* NULL while the thread is awake */
    uint32_t thread;
    uint8_t basis;
    bool is_woken;  /* still in the wait, but runnable */
    bool is_detour; /* the thread merely holds a lock or CPU that the path waits for */
};

typedef VEC(struct path_span) span_vec;

/* Whether the end of the run depends on a thread. */
struct role {
    enum { NEEDED, MAYBE_STOPPED, KILLED } need;
    bool exits_by_itself; /* so its sleeps are needed too */
    bool is_bystander;    /* not needed and seldom idle: if faster, it would only do more work */
};

/* At `time`, the thread `to` takes over the chain of its waker, `from`. */
struct handoff {
    int64_t time;
    uint32_t from, to;
};

/* Borrows from the history. */
struct path {
    span_vec spans;               /* sorted, and never overlapping */
    VEC(struct role) roles;       /* by thread */
    VEC(struct handoff) handoffs; /* both on and off the path */
    bool has_migrated;            /* the path followed a goroutine to another thread */
    /* Waiting time whose waker the kernel reported, and the part for which inference agrees: */
    int64_t judged_ns, agreed_ns;
};

void path_free(struct path *path);
/* Follows the chain (slack.h) that ends in `thread` at `end`, back to `start`. */
MUST_USE sp_error *path_walk(struct path *path, struct history *history, struct work *work,
                             uint32_t thread, enum basis basis, int64_t start, int64_t end);
/* NULL if the path is not in that thread at that time. */
const struct path_span *path_span_at(const struct path *path, uint32_t thread, int64_t time);

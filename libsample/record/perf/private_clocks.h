/*
 * The period of an inherited clock cannot be changed, so a thread could synchronize with it
 * (period_jitter.h). A thread that keeps running on a CPU therefore gets a private clock there,
 * whose samples replace the inherited clock's.
 */
#pragma once

#include "period_jitter.h"

struct private_clock {
    uint32_t cpu;
    uint32_t inherited_samples; /* before it was opened */
    int fd;                     /* -1 if not open */
    uint64_t id, since;
};

struct clocked_thread {
    uint32_t tid;
    VEC(struct private_clock) clocks;
};

/* Inactive while `clock` is NULL. */
struct private_clocks {
    struct stream *clock;
    struct jitter *jitter;
    KEYED(struct clocked_thread) threads;
    id_vec due; /* tids */
};

/* False for a sample of an inherited clock that has been replaced. */
bool private_clocks_accept(struct private_clocks *set, const struct event *sample);
MUST_USE sp_error *private_clocks_open_due(struct private_clocks *set);
void private_clocks_remove(struct private_clocks *set, uint32_t tid);
void private_clocks_free(struct private_clocks *set);

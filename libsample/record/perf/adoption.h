/*
 * The period of a clock that a thread has inherited cannot be changed, so the thread could fall
 * into step with it (wander.h). One that keeps running on a CPU therefore gets a clock of its own
 * there, whose samples take the place of the inherited one's.
 */
#pragma once

#include "period_jitter.h"

struct adopted_clock {
    uint32_t cpu;
    uint32_t inherited_samples; /* until it was opened */
    int fd;                     /* -1 if it has not been, or could not be */
    uint64_t id, since;
};

struct adopted_thread {
    uint32_t tid;
    VEC(struct adopted_clock) clocks;
};

/* All zeros adopts no thread. */
struct adoption {
    struct stream *clock;
    struct wander *wander;
    KEYED(struct adopted_thread) threads;
    id_vec due; /* tids */
};

/* False for a sample of an inherited clock that has been replaced. */
bool adoption_accept(struct adoption *adoption, const struct event *sample);
MUST_USE sp_error *adoption_act(struct adoption *adoption);
void adoption_forget(struct adoption *adoption, uint32_t tid);
void adoption_free(struct adoption *adoption);

/*
 * A loop paced by a clock absorbs an interrupt, unless it arrives at the end of a step. The loop
 * therefore locks on to any fixed period near a multiple of its own, and all samples hit one spot.
 * Jittering the period of each clock that we opened prevents that.
 */
#pragma once

#include "stream.h"

#include "libsample/base/keyed.h"
#include "libsample/base/random.h"

struct jittered_clock {
    int fd;
    int64_t period, previous_period; /* 0 for the base period */
    uint64_t changed_at;
    int64_t samples; /* since the change */
};

struct jitter {
    KEYED(struct jittered_clock) clocks; /* by the kernel's id */
    id_vec due;
    int64_t base_period, next_change_at;
    struct random random;
};

/* Only for counters that we opened; inherited copies have no descriptor. */
MUST_USE sp_error *jitter_add(struct jitter *jitter, const struct stream *clock,
                              const struct counter *counter);
/* Sets the initial period of the most recently added clock, before it is enabled. */
void jitter_set_initial(struct jitter *jitter, const struct counter *counter, int64_t period);
void jitter_remove(struct jitter *jitter, uint64_t id);
/* Corrects the weight: the kernel keeps reporting the initial period. */
void jitter_weigh(struct jitter *jitter, struct event *sample);
int64_t jitter_deadline(const struct jitter *jitter);
void jitter_act(struct jitter *jitter, int64_t now);
void jitter_free(struct jitter *jitter);

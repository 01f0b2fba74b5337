/*
 * A loop that is paced by a clock absorbs an interrupt, unless that comes at the end of a step. So
 * it falls into step with any fixed period that is near a multiple of its own, and then all samples
 * meet one spot. The period of each clock that we have opened therefore wanders.
 */
#pragma once

#include "stream.h"

#include "libsample/base/keyed.h"
#include "libsample/base/random.h"

struct wandering_clock {
    int fd;
    int64_t period, former_period; /* 0 while it is the usual one */
    uint64_t changed_at;
    int64_t samples; /* since then */
};

/* All zeros is one with no clocks. */
struct wander {
    KEYED(struct wandering_clock) clocks; /* by the kernel's id */
    id_vec due;
    int64_t usual_period, next_change_at;
    struct random random;
};

/* For a counter that we opened; the copies that other threads inherit cannot be reached. */
MUST_USE sp_error *wander_add(struct wander *wander, const struct stream *clock,
                              const struct counter *counter);
/* Gives the clock that was added last another period to begin with, before it is enabled. */
void wander_begin_with(struct wander *wander, const struct counter *counter, int64_t period);
void wander_remove(struct wander *wander, uint64_t id);
/* Corrects the weight, as the kernel goes on reporting the first period. */
void wander_weigh(struct wander *wander, struct event *sample);
int64_t wander_deadline(const struct wander *wander);
void wander_act(struct wander *wander, int64_t now);
void wander_free(struct wander *wander);

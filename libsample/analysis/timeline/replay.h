/*
 * A view for exporting: all of each thread's samples, in the order of time as far as it is known.
 * Unlike those of lanes, the values are whole numbers that add up to the view's total exactly.
 */
#pragma once

#include "lanes.h"

struct step {
    int64_t start_us, duration_us; /* SP_NO_TIME and 0 for what has no time, which comes last */
    int64_t value;
    uint32_t sample; /* for stacks_sample() */
};

struct replayed_thread {
    struct lane lane; /* for its names and ends; it has no spans */
    VEC(struct step) steps;
    int64_t total;
};

struct replay {
    VEC(struct replayed_thread) threads; /* the largest first */
    bool has_times;
    int64_t untimed;
};

#define SCOPED_REPLAY SCOPED(replay_free) struct replay

MUST_USE sp_error *replay_build(const struct stacks *stacks, struct warnings *warnings,
                                struct replay *replay);
void replay_free(struct replay *replay);
/* For a format in which every sample must have a time. */
MUST_USE sp_error *warn_of_untimed_steps(const struct stacks *stacks, const struct replay *replay,
                                         struct warnings *warnings);

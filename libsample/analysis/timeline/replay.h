/* Each thread's samples in time order, for export. Unlike in lanes, the values are integers that
 * sum exactly to the total, and untimed samples are included. */
#pragma once

#include "lanes.h"

struct step {
    int64_t start_us, duration_us; /* SP_NO_TIME and 0 for untimed steps, which come last */
    int64_t value;
    uint32_t sample; /* for stacks_sample() */
};

struct replayed_thread {
    struct lane lane; /* identity and time range only; has no spans */
    VEC(struct step) steps;
    int64_t total;
};

struct replay {
    VEC(struct replayed_thread) threads; /* the largest first */
    bool has_times;
    int64_t untimed;
};

MUST_USE sp_error *replay_build(const struct stacks *stacks, struct warnings *warnings,
                                struct replay *replay);
void replay_free(struct replay *replay);
/* For formats that require a timestamp on every sample. */
MUST_USE sp_error *warn_of_untimed_steps(const struct stacks *stacks, const struct replay *replay,
                                         struct warnings *warnings);

/* Sums samples by a key per frame. A sample counts once per key, even under recursion. */
#pragma once

#include "libsample/analysis/select/stacks.h"

struct total {
    int64_t self;
    double self_variance;
    int64_t inclusive;
    double inclusive_variance;
};

struct running_sum {
    int64_t value;
    double variance;
};

/* Separate small arrays keep the per-frame work of a large profile in the cache. */
struct accumulator {
    const struct stacks *stacks;
    const uint32_t *keys;                    /* by frame */
    id_vec only_key;                         /* by location; NO_ID if it has several frames */
    id_vec last_sample;                      /* by key: the last that was counted, or NO_ID */
    VEC(struct running_sum) self, inclusive; /* by key */
};

/* `keys` is borrowed, and has a key below `key_count` for each frame of `stacks`. */
MUST_USE sp_error *accumulator_start(struct accumulator *accumulator, const struct stacks *stacks,
                                     const uint32_t *keys, size_t key_count);
void accumulator_add(struct accumulator *accumulator, uint32_t sample);
/* Returns and resets the key's total. False, with zeros, if no sample had the key. */
bool accumulator_take(struct accumulator *accumulator, size_t key, struct total *total);
void accumulator_free(struct accumulator *accumulator);

/* Sums samples by a key for each frame. A sample counts once towards a key, however often it
 * recurs. */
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

/* What each frame touches is in small arrays of its own, so that a large profile's fit the cache.
 */
struct totaller {
    const struct stacks *stacks;
    const uint32_t *keys;                    /* by frame */
    id_vec only_key;                         /* by location; NO_ID if it has several frames */
    id_vec last_sample;                      /* by key: the last that was counted, or NO_ID */
    VEC(struct running_sum) self, inclusive; /* by key */
};

#define SCOPED_TOTALLER SCOPED(totaller_free) struct totaller

/* `keys` is borrowed. It has one below `key_count` for each frame of `stacks`. */
MUST_USE sp_error *totaller_start(struct totaller *totaller, const struct stacks *stacks,
                                  const uint32_t *keys, size_t key_count);
void totaller_add(struct totaller *totaller, uint32_t sample);
/* What was added since the key was last taken. False, with zeros, if no sample had it. */
bool totaller_take(struct totaller *totaller, size_t key, struct total *total);
void totaller_free(struct totaller *totaller);

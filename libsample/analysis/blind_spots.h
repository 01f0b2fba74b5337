/* How much of a total was not seen whole. On stacks_measure()'s result, no filter hides any of it.
 */
#pragma once

#include "stacks.h"

struct blind_spots {
    int64_t truncated, kernel, unsampled;
    VEC(int64_t) unnamed; /* by mapping id plus one, after the code in no mapping */
};

MUST_USE sp_error *blind_spots_find(const struct stacks *stacks, struct blind_spots *spots);
void blind_spots_free(struct blind_spots *spots);

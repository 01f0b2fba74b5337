/* How much of a total was not seen whole. On stacks_measure()'s result, no filter hides any of it.
 */
#pragma once

#include "libsample/analysis/select/stacks.h"

#include "libsample/profile/unseen.h"

struct blind_spots {
    int64_t truncated, kernel, unsampled;
    int64_t unsampled_by_cause[UNSEEN_CAUSE_COUNT];
    VEC(int64_t) unnamed; /* by mapping id plus one, after the code in no mapping */
};

MUST_USE sp_error *blind_spots_find(const struct stacks *stacks, struct blind_spots *spots);
void blind_spots_free(struct blind_spots *spots);

/* Its stack is cut, unseen or unnamed, so it may belong to a function that it does not show. */
bool could_be_anywhere(const sp_profile *profile, const sp_sample *sample);

/* A cause that a later release knows is unexplained here. */
enum unseen_cause unseen_cause_of(const sp_profile *profile, sp_labels_id labels);

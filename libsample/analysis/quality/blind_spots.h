/* The parts of a total without a whole, named stack. Pass stacks_measure()'s for all samples. */
#pragma once

#include "libsample/analysis/select/stacks.h"
#include "libsample/profile/unsampled_cause.h"

struct blind_spots {
    int64_t truncated, kernel, unsampled;
    int64_t unsampled_by_cause[UNSAMPLED_CAUSE_COUNT];
    VEC(int64_t) unnamed; /* by mapping id plus one; 0 is code in no mapping */
};

MUST_USE sp_error *blind_spots_find(const struct stacks *stacks, struct blind_spots *spots);
void blind_spots_free(struct blind_spots *spots);

/* Whether the stack is truncated, unsampled or unnamed, and so may hide any function. */
bool has_incomplete_stack(const sp_profile *profile, const sp_sample *sample);

/* Whether a frame's name stands for frames that the profiler did not keep. */
bool is_lost_detail(const char *name);

/* A cause that only a later release knows counts as unexplained. */
enum unsampled_cause unsampled_cause_of(const sp_profile *profile, sp_labels_id labels);

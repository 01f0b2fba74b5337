/* A view in time: for each thread, its stacks in the order in which it had them. */
#pragma once

#include "libsample/analysis/select/warnings.h"

struct span {
    int64_t start_us, duration_us;
    double value;    /* in the view's metric */
    uint32_t sample; /* for stacks_sample() */
};

struct lane {
    const char *run, *comm, *command; /* the last that it had; "" if not known */
    int64_t pid, tid;
    struct span *first, *end;
    int64_t start_us, end_us;
    double total;
};

struct lanes {
    VEC(struct lane) list; /* by their starts; none is empty */
    VEC(struct span) spans;
    int64_t start_us, end_us;
    double untimed; /* the part of the total that is in no lane */
};

#define SCOPED_LANES SCOPED(lanes_free) struct lanes
#define each_span(span, lane) \
    for (const struct span *span = (lane)->first; span < (lane)->end; span++)

/* Fails if the profile has no times. */
MUST_USE sp_error *lanes_build(const struct stacks *stacks, struct warnings *warnings,
                               struct lanes *lanes);
void lanes_free(struct lanes *lanes);

/* Gives each of the profile's label sets the number of its thread. */
MUST_USE sp_error *number_threads(const sp_profile *profile, id_vec *of_labels, size_t *count);
/* Sets the lane's names and ids to those of a sample. */
void lane_identify(const struct stacks *stacks, uint32_t sample, struct lane *lane);
/* Whether the sample is of time off the CPU. */
bool is_waiting(const struct stacks *stacks, uint32_t sample);
/* "" if it has none. */
const char *state_of_sample(const struct stacks *stacks, uint32_t sample);

static inline int64_t span_end(const struct span *span)
{
    return span->start_us + span->duration_us;
}

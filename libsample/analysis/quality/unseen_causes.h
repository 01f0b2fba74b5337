/* Why a part of a total was seen by no sample, and what would show it. */
#pragma once

#include "blind_spots.h"
#include "libsample/analysis/select/warnings.h"

struct unseen_causes {
    VEC(struct clause) list; /* the notable ones, the largest first */
    struct arena arena;
};

MUST_USE sp_error *unseen_causes_explain(const struct stacks *stacks,
                                         const struct blind_spots *spots,
                                         struct unseen_causes *causes);
void unseen_causes_free(struct unseen_causes *causes);

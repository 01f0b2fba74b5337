/* The clauses that explain truncated stacks and unsampled time. */
#pragma once

#include "blind_spots.h"
#include "libsample/analysis/select/warnings.h"

struct causes {
    VEC(struct clause) list; /* the notable ones, the largest first */
    struct arena arena;
};

static inline void causes_free(struct causes *causes)
{
    vec_free(&causes->list);
    arena_free(&causes->arena);
}

/* Adds a clause for each of the few functions at which the most stacks were truncated. */
MUST_USE sp_error *explain_truncation(const struct stacks *stacks, struct causes *causes);
MUST_USE sp_error *explain_unsampled(const struct stacks *stacks, const struct blind_spots *spots,
                                     struct causes *causes);

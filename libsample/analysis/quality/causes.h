/* The clauses that explain truncated stacks and unsampled time. */
#pragma once

#include "blind_spots.h"

#include "libsample/analysis/select/warnings.h"

/* The notable causes, the largest first. Their texts are allocated in the given arena. */
typedef VEC(struct clause) clause_vec;

/* Adds a clause for each of the few functions at which the most stacks were truncated. */
MUST_USE sp_error *explain_truncation(const struct stacks *stacks, struct arena *arena,
                                      clause_vec *causes);
MUST_USE sp_error *explain_unsampled(const struct stacks *stacks, const struct blind_spots *spots,
                                     struct arena *arena, clause_vec *causes);

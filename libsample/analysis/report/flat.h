/* The flat profile: each row's self and inclusive cost. */
#pragma once

#include "totals.h"

struct flat_row {
    uint32_t row;
    int64_t self, inclusive;
    double self_error, inclusive_error; /* see stacks_reported_error() */
};

struct flat {
    VEC(struct flat_row) rows; /* the costliest first */
    size_t unlisted;           /* past the limit */
    int64_t unlisted_self;
};

/* `is_excluded` is by sample, or NULL. */
MUST_USE sp_error *flat_query_without(const struct stacks *stacks, const bool *is_excluded,
                                      bool by_inclusive, size_t limit, struct flat *flat);
void flat_free(struct flat *flat);

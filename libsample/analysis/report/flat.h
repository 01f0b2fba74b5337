/* The function table: each row with its own cost, and with all that it calls. */
#pragma once

#include "totals.h"

struct flat_row {
    uint32_t row;
    int64_t self, inclusive;
    double self_error, inclusive_error; /* as stacks_known_error() gives them */
};

struct flat {
    VEC(struct flat_row) rows; /* the costliest first */
    size_t unlisted;           /* past the limit */
    int64_t unlisted_self;
};

#define SCOPED_FLAT SCOPED(flat_free) struct flat

/* `is_left_out` is by sample, or NULL. */
MUST_USE sp_error *flat_query_without(const struct stacks *stacks, const bool *is_left_out,
                                      bool by_inclusive, size_t limit, struct flat *flat);
#define flat_query(stacks, ...) flat_query_without(stacks, NULL, __VA_ARGS__)
void flat_free(struct flat *flat);

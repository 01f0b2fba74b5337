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

MUST_USE sp_error *flat_query(const struct stacks *stacks, bool by_inclusive, size_t limit,
                              struct flat *flat);
void flat_free(struct flat *flat);

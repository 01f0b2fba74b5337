/* Detects growth that is only existing cost under a new name or caller, as after a function was
 * renamed, inlined or wrapped. */
#pragma once

#include "comparison.h"

struct move {
    double cost;     /* 0 unless the function has a significant increase, and much of it moved */
    uint32_t source; /* with a cost: the function that lost most of it, or NO_ID */
    /* It gained significantly more than moved from [kernel], which has no caller to blame. */
    bool leaves_growth;
};

typedef VEC(struct move) move_vec;

/* Both arrays are indexed by cost kind, then by function. */
MUST_USE sp_error *moves_find(const struct comparison *comparison,
                              const change_vec changes[COST_KINDS], move_vec moves[COST_KINDS]);

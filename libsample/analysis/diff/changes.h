/* Per-function differences between the sides, each tested for significance. */
#pragma once

#include "moves.h"

/* Groups frames for summing. `fill` maps each frame to a key below `count`, or to `count` to skip
 * it. Without `fill`, the keys are the comparison's functions. */
struct frame_keys {
    size_t count;
    sp_error *(*fill)(const void *context, int side, const struct compared_profile *entry,
                      id_vec *keys);
    const void *context;
    id_vec family_ends; /* consecutive keys that are tested together; empty for one family */
};

/* Computes one change per key. `self` may be NULL. */
MUST_USE sp_error *changes_by_key(const struct comparison *comparison, struct frame_keys keys,
                                  change_vec *self, change_vec *inclusive);

struct function_changes {
    change_vec of[COST_KINDS];  /* by function */
    move_vec moved[COST_KINDS]; /* by function */
    enum cost_kind shown;       /* if inclusive, self cost is ignored */
    id_vec order; /* functions with any cost: significant changes first, then by size */
    size_t significant_count;
};

MUST_USE sp_error *changes_by_function(const struct comparison *comparison, enum cost_kind shown,
                                       struct function_changes *result);
void function_changes_free(struct function_changes *result);

static inline const struct change *shown_change(const struct function_changes *result,
                                                uint32_t function)
{
    return &result->of[result->shown].items[function];
}

/* A significant increase that is not explained by moved cost. */
static inline bool has_grown(const struct function_changes *result, enum cost_kind kind,
                             uint32_t function)
{
    const struct move *move = &result->moved[kind].items[function];
    return kind >= result->shown && result->of[kind].items[function].verdict == VERDICT_INCREASE &&
           (move->cost == 0 || move->leaves_growth);
}

/* The largest change that could have gone undetected, in the total or in any function. */
double largest_undetected_change(const struct comparison *comparison,
                                 const struct function_changes *result);

/* What differs between the sides of a comparison, and whether that is more than noise. */
#pragma once

#include "comparison.h"

enum cost_kind { COST_SELF, COST_INCLUSIVE, COST_KINDS };

/* What each frame of each profile is summed under: a key below `count`, or `count` for none. */
struct frame_keys {
    size_t count;
    sp_error *(*fill)(const void *context, int side, const struct compared_profile *entry,
                      id_vec *keys);
    const void *context;
};

/* A change for each key, of each kind that has a place to go. */
MUST_USE sp_error *changes_by_key(const struct comparison *comparison, struct frame_keys keys,
                                  change_vec *self, change_vec *inclusive);

struct function_changes {
    change_vec of[COST_KINDS];     /* by function */
    VEC(double) moved[COST_KINDS]; /* how much of a real increase is cost from elsewhere */
    enum cost_kind shown;          /* if that is the inclusive cost, the other plays no part */
    id_vec order; /* the functions with a value: real changes first, each kind by size */
    size_t real_count;
};

MUST_USE sp_error *changes_by_function(const struct comparison *comparison, enum cost_kind shown,
                                       struct function_changes *result);
void function_changes_free(struct function_changes *result);

static inline const struct change *shown_change(const struct function_changes *result,
                                                uint32_t function)
{
    return &result->of[result->shown].items[function];
}

/* A real increase, and not of cost that was there before. */
static inline bool has_grown(const struct function_changes *result, enum cost_kind kind,
                             uint32_t function)
{
    return kind >= result->shown && result->of[kind].items[function].verdict == VERDICT_INCREASE &&
           result->moved[kind].items[function] == 0;
}

/* The largest change that noise could be hiding: in the total, or in or under any function. */
double largest_hidden_change(const struct comparison *comparison,
                             const struct function_changes *result);

/* What differs between the sides of a comparison, and whether that is more than noise. */
#pragma once

#include "comparison.h"

/* What each frame of each profile is summed under: a key below `count`, or `count` for none. */
struct frame_keys {
    size_t count;
    sp_error *(*fill)(const void *context, int side, const struct compared_profile *entry,
                      id_vec *keys);
    const void *context;
};

/* A change for each key, and then the total's. */
MUST_USE sp_error *changes_by_key(const struct comparison *comparison, struct frame_keys keys,
                                  bool inclusive, change_vec *changes);

struct function_changes {
    change_vec changes; /* by function, and then the total's */
    id_vec order;       /* the functions with a value: real changes first, each kind by size */
    size_t real_count;
};

MUST_USE sp_error *changes_by_function(const struct comparison *comparison, bool inclusive,
                                       struct function_changes *result);
void function_changes_free(struct function_changes *result);

static inline const struct change *total_change(const struct function_changes *result)
{
    return vec_last(&result->changes);
}

/* The largest change that could be hiding in one function's noise; 0 if none could. */
double largest_hidden_change(const struct function_changes *result, uint32_t *function);

/* The functions, from the root down to `function`, of the path to it that grew most. */
MUST_USE sp_error *comparison_grown_path(const struct comparison *comparison, uint32_t function,
                                         bool inclusive, id_vec *path, double *growth);

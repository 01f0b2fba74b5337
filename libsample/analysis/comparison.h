/* Two sets of runs, with their functions matched up. */
#pragma once

#include "statistics.h"
#include "warnings.h"

#include "libsample/profile/runs.h"

enum { BASE, NEW };

struct compared_profile {
    sp_profile *profile; /* owned */
    struct stacks stacks;
    struct runs runs;
    double scale;     /* to the comparison's unit */
    id_vec functions; /* each frame's, in the comparison */
    id_vec keys;      /* what comparison_judge() sums each frame under */
};

struct side {
    VEC(struct compared_profile) profiles;
    struct side_shape shape;
};

struct compared_function {
    struct row row; /* the new side's, where it has one */
    bool is_in[2];
};

struct comparison {
    struct side sides[2];
    sp_metric metric;
    VEC(struct compared_function) functions;
};

typedef VEC(struct change) change_vec;

/* Takes the profile over, even on failure. */
MUST_USE sp_error *comparison_add(struct comparison *comparison, int side, sp_profile *profile);
/* Once both sides have a profile: picks the metric, and matches functions. Sets `keys` to them. */
MUST_USE sp_error *comparison_prepare(struct comparison *comparison, struct stack_options options,
                                      struct warnings *warnings);
/* A change for each key below `key_count`, and then the total's. Other keys must equal `key_count`.
 */
MUST_USE sp_error *comparison_judge(const struct comparison *comparison, size_t key_count,
                                    bool inclusive, change_vec *changes);
/* The functions, from the root down to `function`, of the path to it that grew most. */
MUST_USE sp_error *comparison_grown_path(const struct comparison *comparison, uint32_t function,
                                         bool inclusive, id_vec *path, double *growth);
void comparison_free(struct comparison *comparison);

/* Also declares `side`. */
#define each_profile(entry, comparison)        \
    for (int side = BASE; side <= NEW; side++) \
        vec_each (entry, &(comparison)->sides[side].profiles)

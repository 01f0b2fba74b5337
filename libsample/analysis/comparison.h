/* Two sets of runs, with their functions matched up. It borrows the profiles. */
#pragma once

#include "statistics.h"
#include "view.h"

#include "libsample/profile/runs.h"

enum { BASE, NEW };

static inline const char *side_name(int side)
{
    return side == BASE ? "base" : "new";
}

typedef VEC(sp_profile *) profile_vec;

struct compared_profile {
    const sp_profile *profile;
    struct stacks stacks;
    struct runs runs;
    double scale;     /* to the comparison's unit */
    id_vec functions; /* each frame's, in the comparison */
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

#define SCOPED_COMPARISON SCOPED(comparison_free) struct comparison

/* Filters the profiles, picks the metric, and matches functions. Each side has at least one. */
MUST_USE sp_error *comparison_open(struct comparison *comparison, const profile_vec sides[2],
                                   const struct view_options *options, struct warnings *warnings);
void comparison_free(struct comparison *comparison);

/* Also declares `side`. */
#define each_profile(entry, comparison)        \
    for (int side = BASE; side <= NEW; side++) \
        vec_each (entry, &(comparison)->sides[side].profiles)

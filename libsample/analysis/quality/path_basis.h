/* How reliable the critical path (the metric `elapsed`) is, and where other paths limit gains. */
#pragma once

#include "libsample/analysis/select/warnings.h"

struct path_basis {
    int64_t known, guessed, shared; /* all 0 in any other metric */
};

struct path_basis path_basis_of(const struct stacks *stacks);

/* A function whose speedup gains less than its time on the path: another path is nearly as long. */
struct path_limit {
    const char *name, *successor; /* owned by the profile */
    int64_t value, gain;
    int64_t largest_part; /* the sample that `successor` was taken from */
    bool is_certain;      /* or else the successor may only run until it is told to end */
};

typedef VEC(struct path_limit) path_limit_vec;

/* The largest first. */
MUST_USE sp_error *path_limits_find(const struct stacks *stacks, path_limit_vec *limits);
MUST_USE sp_error *warn_of_limits(struct warnings *warnings, const struct stacks *stacks,
                                  const path_limit_vec *limits);

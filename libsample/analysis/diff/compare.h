/* Builds a comparison from two sets of profiles. */
#pragma once

#include "comparison.h"

/* Each side needs at least one profile. `comparison` must be zeroed, except for `design.stage`. */
MUST_USE sp_error *comparison_open(struct comparison *comparison, const profile_vec sides[2],
                                   const struct view_options *options, struct warnings *warnings);

/* pprof and profile stores identify a function by name alone, so the names must be unique. */
#pragma once

#include "libsample/analysis/diff/comparison.h"

/*
 * Copies each location whose function shares its name with another, using the row's disambiguated
 * name. Call before copying samples. With a comparison, `functions` maps frames to its functions.
 */
MUST_USE sp_error *copy_with_unique_names(struct copier *copier, const struct stacks *stacks,
                                          const struct comparison *comparison,
                                          const id_vec *functions);

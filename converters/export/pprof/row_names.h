/* pprof and the profile stores know a function by its name alone. */
#pragma once

#include "libsample/analysis/diff/comparison.h"

/*
 * Copies each location that has a namesake's row, under that row's name. Call it before copying
 * any sample. With a comparison, `functions` gives each frame's function in it.
 */
MUST_USE sp_error *copy_namesakes(struct copier *copier, const struct stacks *stacks,
                                  const struct comparison *comparison, const id_vec *functions);

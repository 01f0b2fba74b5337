/* Sorts samples by their stacks from the root, and then by label set. Neighbours then share their
 * callers, and compress well. */
#pragma once

#include "model.h"

/* `order` gets the samples' indices. */
MUST_USE sp_error *sort_samples(const sp_profile *profile, id_vec *order);

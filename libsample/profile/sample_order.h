/* The order of a merged profile's samples. */
#pragma once

#include "model.h"

/*
 * By stack, from the root, so that neighbours share their callers and compress well; a stack comes
 * before those that go on from it. Equal stacks go by their labels.
 */
MUST_USE sp_error *order_samples(const sp_profile *profile, id_vec *order);

/*
 * A fast path for the two messages that make up most of a file. protobuf-c's table-driven packing
 * measures each part several times. These functions produce the same bytes.
 */
#pragma once

#include "wire.h"

/* Each appends one entry as a field of Profile. */
MUST_USE sp_error *quick_pack_sample(const sp_profile *profile, size_t index, byte_vec *packed);
MUST_USE sp_error *quick_pack_location(const sp_profile *profile, size_t index, byte_vec *packed);

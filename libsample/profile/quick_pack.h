/*
 * A fast path beside protobuf-c, for the two messages that make up most of a file: its
 * table-driven packing measures each part several times. These give the same bytes.
 */
#pragma once

#include "wire.h"

/* Each appends the message as a field of Profile. */
MUST_USE sp_error *quick_pack_sample(const wire_sample *sample, byte_vec *packed);
MUST_USE sp_error *quick_pack_location(const wire_location *location, byte_vec *packed);

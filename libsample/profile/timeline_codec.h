/* Encodes Profile.timeline. Reading leaves the field encoded until a caller needs the moments. */
#pragma once

#include "moment.h"

#include "libsample/base/input.h"

/* Appends a field with the moments that were added to the profile. The profile's samples start at
 * index `first_sample` in the file. Equal sets of moments give equal bytes. */
MUST_USE sp_error *timeline_pack(const sp_profile *profile, size_t first_sample, byte_vec *fields);
/* Checks without decoding. Returns the problem, worded to follow "the timeline", or NULL. */
const char *timeline_check(struct bytes fields, size_t sample_count);
MUST_USE sp_error *timeline_unpack(struct bytes fields, size_t sample_count, moment_vec *moments);

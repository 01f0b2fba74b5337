/* The field Profile.timeline. A read keeps it packed, so that only those who use it pay for it. */
#pragma once

#include "moment.h"

#include "libsample/base/input.h"

/*
 * Appends a field with the moments that were added to the profile, whose samples are the file's
 * from `first_sample` on. Equal sets of moments give equal bytes.
 */
MUST_USE sp_error *timeline_pack(const sp_profile *profile, size_t first_sample, byte_vec *fields);
/* Without unpacking: what is wrong with these fields, to follow "the timeline"; or NULL. */
const char *timeline_check(struct bytes fields, size_t sample_count);
MUST_USE sp_error *timeline_unpack(struct bytes fields, size_t sample_count, moment_vec *moments);

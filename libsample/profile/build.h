/* Internal additions to the building functions of sample.h. */
#pragma once

#include "libsample/base/common.h"

/* Like sp_profile_add_sample(), and returns the index of the sample that received the values. */
MUST_USE sp_error *profile_add_numbered_sample(sp_profile *profile, const sp_sample *sample,
                                               uint32_t *id);
/* Lets facts be replaced. Strings that were borrowed from the comments stay valid. */
void profile_clear_comments(sp_profile *profile);

struct function_entry;
struct location_entry;
struct sample_entry;

/* These take the entries of model.h, and do not validate their references. */
MUST_USE sp_error *profile_add_function(sp_profile *profile, const struct function_entry *entry,
                                        sp_function_id *id);
MUST_USE sp_error *profile_add_location(sp_profile *profile, struct location_entry entry,
                                        sp_location_id *id);
MUST_USE sp_error *profile_add_sample(sp_profile *profile, struct sample_entry entry,
                                      const int64_t *values, uint32_t *id);
/* Does not look for an equal sample. */
MUST_USE sp_error *profile_append_sample(sp_profile *profile, struct sample_entry entry,
                                         const int64_t *values, uint32_t *id);
enum { LOCATION_BATCH = 32 };
/* Lets the cache misses of adding up to that many overlap. */
void profile_prefetch_locations(const sp_profile *profile, const struct location_entry *entries,
                                size_t count);
/* Adds to an existing sample. On overflow, no value changes. */
MUST_USE sp_error *profile_add_values(sp_profile *profile, size_t sample, const int64_t *values);

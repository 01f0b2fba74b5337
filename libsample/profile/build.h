/* Internal additions to the building functions of sample.h. */
#pragma once

#include "libsample/base/common.h"

/* As sp_profile_add_sample(), and says which sample got the values. */
MUST_USE sp_error *profile_add_numbered_sample(sp_profile *profile, const sp_sample *sample,
                                               uint32_t *id);
/* So that facts can be set anew. Texts that were read from the comments stay valid. */
void profile_clear_comments(sp_profile *profile);

struct function_entry;
struct location_entry;
struct sample_entry;

/* The builder's steps, for callers whose references are known to be good. */
MUST_USE sp_error *profile_add_function(sp_profile *profile, const struct function_entry *entry,
                                        sp_function_id *id);
MUST_USE sp_error *profile_add_location(sp_profile *profile, struct location_entry entry,
                                        sp_location_id *id);
MUST_USE sp_error *profile_add_sample(sp_profile *profile, struct sample_entry entry,
                                      const int64_t *values, uint32_t *id);
/* To a sample that is there: all or nothing. */
MUST_USE sp_error *profile_add_values(sp_profile *profile, size_t sample, const int64_t *values);

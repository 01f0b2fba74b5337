/* Access to a profile's moments. specs/format.md defines their encoding. */
#pragma once

#include "build.h"
#include "moment_log.h"

#include "libsample/base/hash.h"
#include "libsample/base/input.h"

bool profile_has_timeline(const sp_profile *profile);
/* Why the file's timeline was dropped when it was read; NULL if it was not. */
const char *profile_timeline_problem(const sp_profile *profile);
/* Appends all moments. Fails if the timeline is damaged. */
MUST_USE sp_error *profile_list_moments(const sp_profile *profile, moment_vec *moments);
/* Like profile_list_moments(), but a damaged timeline sets the flag and appends nothing. */
MUST_USE sp_error *profile_salvage_moments(const sp_profile *profile, moment_vec *moments,
                                           bool *is_damaged);
/* Stores a warning in `to` that the damaged timeline of `from` was not copied. */
MUST_USE sp_error *warn_timeline_dropped(const sp_profile *from, sp_profile *to);
/* Call before the first input. The sum then has no moments. */
void merger_drop_timeline(sp_merger *merger);
/* The moment's sample must exist. */
MUST_USE sp_error *profile_add_moment(sp_profile *profile, sp_moment moment);

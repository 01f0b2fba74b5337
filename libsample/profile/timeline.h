/* A profile's moments, as one array, and in the file. specs/format.md defines the encoding. */
#pragma once

#include "build.h"
#include "moment_log.h"

#include "libsample/base/hash.h"
#include "libsample/base/input.h"

bool profile_has_timeline(const sp_profile *profile);
/* Why the file's timeline was left out when it was read; NULL if it was not. */
const char *profile_timeline_problem(const sp_profile *profile);
/* Appends them all. */
MUST_USE sp_error *profile_list_moments(const sp_profile *profile, moment_vec *moments);
/* The same, but a damaged timeline only sets the flag, and gives none. */
MUST_USE sp_error *profile_salvage_moments(const sp_profile *profile, moment_vec *moments,
                                           bool *is_damaged);
/* Adds the warning of that to another profile, which has this one's samples. */
MUST_USE sp_error *note_lost_timeline(const sp_profile *from, sp_profile *to);
/* For a sample that is there. */
MUST_USE sp_error *profile_add_moment(sp_profile *profile, sp_moment moment);

/* A profile's moments, as one array, and in the file. specs/format.md defines the encoding. */
#pragma once

#include "libsample/base/hash.h"
#include "libsample/base/input.h"

typedef VEC(sp_moment) moment_vec;

/* Far beyond any recording, and low enough that sums and products of times stay exact. */
#define LATEST_MOMENT_US (INT64_C(1) << 50)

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
/* As sp_profile_add_sample(), and says which sample got the values. */
MUST_USE sp_error *profile_add_numbered_sample(sp_profile *profile, const sp_sample *sample,
                                               uint32_t *id);
/* For a sample that is there. */
MUST_USE sp_error *profile_add_moment(sp_profile *profile, sp_moment moment);

/* The moments of one run as they come, roughly in time order. All zeros is an empty log. */
struct moment_log {
    moment_vec moments;
    size_t taken;     /* those before this are never joined with later ones */
    size_t limit;     /* 0 for MOST_MOMENTS */
    int64_t grain_us; /* how far thinning may have moved any weight */
};

enum { MOST_MOMENTS = 2000000 };

/* At the limit, moments of one sample that lie close together become one. */
MUST_USE sp_error *moment_log_add(struct moment_log *log, sp_moment moment);
/* Notes with the run that its timeline was thinned, if it was. */
MUST_USE sp_error *moment_log_note(const struct moment_log *log, sp_profile *profile,
                                   const char *run);

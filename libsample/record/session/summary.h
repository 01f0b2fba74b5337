/* Builds a profile from a recording: the trace's samples, the run's facts, and its warnings. */
#pragma once

#include "session.h"

enum profile_extent {
    EXTENT_CHANGES, /* since the last profile */
    EXTENT_SO_FAR,
    EXTENT_INTERVAL,
    EXTENT_FINAL, /* once the sampling thread has ended */
};

MUST_USE sp_error *session_profile(struct session *session, enum profile_extent extent,
                                   sp_profile **profile);
/* The CPU time of the final profile, with the best available user/system split. */
struct usage session_used(const struct session *session);

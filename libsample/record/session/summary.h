/* A recording as a profile: the trace's samples, and the facts of the run. */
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
/* The CPU time of the final profile, split as well as is known. */
struct usage session_used(const struct session *session);
MUST_USE sp_error *warn_of_waiting(sp_profile *profile, const char *run, double off_cpu);

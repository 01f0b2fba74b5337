/* Collects the moments of one run in bounded memory, by downsampling them. */
#pragma once

#include "moment.h"

/* The moments of one run as they come, roughly in time order. All zeros is an empty log. */
struct moment_log {
    moment_vec moments;
    size_t taken;     /* those before this are never joined with later ones */
    size_t limit;     /* 0 for MOST_MOMENTS */
    int64_t grain_us; /* how far thinning may have moved any weight */
};

/* At the limit, moments of one sample that lie close together become one. */
MUST_USE sp_error *moment_log_add(struct moment_log *log, sp_moment moment);
/* Notes with the run that its timeline was thinned, if it was. */
MUST_USE sp_error *moment_log_note(const struct moment_log *log, sp_profile *profile,
                                   const char *run);

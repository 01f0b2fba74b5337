/* Collects the moments of one run in bounded memory, by downsampling them. */
#pragma once

#include "moment.h"

/* Moments arrive roughly in time order. All zeros is an empty log. */
struct moment_log {
    moment_vec moments;
    size_t consumed;  /* the moments before this index are never merged with later ones */
    size_t limit;     /* 0 for the default */
    int64_t grain_us; /* how far downsampling may have moved any weight */
};

/* At the limit, merges moments of the same sample that are close in time. */
MUST_USE sp_error *moment_log_add(struct moment_log *log, sp_moment moment);
/* Records FACT_GRAIN for the run, if its moments were downsampled. */
MUST_USE sp_error *moment_log_record_grain(const struct moment_log *log, sp_profile *profile,
                                           const char *run);

/* A stretch of each run, and the part of each sample's values that falls in it. */
#pragma once

#include "warnings.h"

#include "libsample/profile/runs.h"

/* "FROM:TO", in seconds or with a unit; either may be empty. NULL is all time. */
MUST_USE sp_error *time_range_parse(const char *text, struct time_range *range);
/* A range as it is given to time_range_parse(), to the millisecond that holds it. */
struct formatted_range {
    char text[64];
} time_range_format(int64_t start_us, int64_t end_us);

/* Fails, with the reason, unless every run that has samples has moments. */
MUST_USE sp_error *list_moments_of_all_runs(const sp_profile *profile, struct warnings *warnings,
                                            moment_vec *moments);
/* For each of the runs, the stretch over which what has no time is spread. */
MUST_USE sp_error *find_run_lengths(const sp_profile *profile, const struct runs *runs,
                                    const moment_vec *moments, address_vec *lengths_us);
/*
 * Fills the selection's `timed_values`. Each is a difference of rounded sums up to either end, so
 * adjoining ranges add up exactly. What has no time is spread evenly over its run.
 */
MUST_USE sp_error *time_range_apply(struct time_range range, struct warnings *warnings,
                                    struct selection *selection);

/* The share of a stretch that lies before a time. */
static inline double share_before(int64_t start_us, int64_t duration_us, int64_t time_us)
{
    if (time_us <= start_us)
        return 0;
    return time_us - start_us >= duration_us ? 1
                                             : (double)(time_us - start_us) / (double)duration_us;
}

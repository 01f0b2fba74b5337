/* The time filter: an interval of each run, and the part of each sample's values inside it. */
#pragma once

#include "clock_range.h"
#include "warnings.h"

#include "libsample/profile/intervals.h"

/* "FROM:TO", in seconds or with a unit; either may be empty. NULL is all time. */
MUST_USE sp_error *time_range_parse(const char *text, struct time_range *range);
/* Also takes a range on the clock (clock_range.h), if the profile's runs share an axis. */
MUST_USE sp_error *time_range_resolve(const char *text, const sp_profile *profile,
                                      struct time_range *range);
struct clock_range time_range_on_clock(struct time_range range, int64_t origin_ns);
/* The syntax of time_range_parse(), rounded outward to milliseconds. */
struct formatted_range time_range_format(int64_t start_us, int64_t end_us);

/* Fails unless every run that has samples also has moments. */
MUST_USE sp_error *list_moments_of_all_runs(const sp_profile *profile, struct warnings *warnings,
                                            moment_vec *moments);
/* The length of each run, over which values without a timestamp are spread. */
MUST_USE sp_error *find_run_lengths(const sp_profile *profile, const struct runs *runs,
                                    const moment_vec *moments, address_vec *lengths_us);
/* Fills `timed_values`. Each is the difference of the rounded cumulative sums at the two ends, so
 * adjacent ranges add up exactly. Values without a timestamp are spread evenly over their interval
 * or run. */
MUST_USE sp_error *time_range_apply(struct time_range range, struct warnings *warnings,
                                    struct selection *selection);

/* The fraction of an interval that precedes `time_us`. */
static inline double share_before(int64_t start_us, int64_t duration_us, int64_t time_us)
{
    if (time_us <= start_us)
        return 0;
    return time_us - start_us >= duration_us ? 1
                                             : (double)(time_us - start_us) / (double)duration_us;
}

/* Ranges of dates and times of day, as the time filter takes them. They are local unless they name
 * a zone.
 */
#pragma once

#include "libsample/base/common.h"

/* In Unix time. An open end is 0 or INT64_MAX. */
struct clock_range {
    int64_t from_ns, to_ns;
};

struct formatted_range {
    char text[80];
};

/* "FROM..TO", of which one may be empty, or a date. `text` may be NULL. */
bool is_clock_range(const char *text);
/* A time without a date is its last occurrence before the end of what was `recorded`. */
MUST_USE sp_error *clock_range_parse(const char *text, struct clock_range recorded,
                                     struct clock_range *range);
/* With its dates and zone, so that it means the same anywhere. It keeps milliseconds. */
struct formatted_range clock_range_format(struct clock_range range);
/* By how much local time is ahead of UTC then. */
int64_t clock_zone_ns(int64_t unix_ns);
/* Local time, by strftime(). */
struct formatted_range clock_format(int64_t unix_ns, const char *format);

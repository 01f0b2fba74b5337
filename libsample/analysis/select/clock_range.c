#include "clock_range.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

#define MAX_SECONDS (INT64_MAX / NS_PER_S - 1)

/* One end of a range, as written. */
struct clock_time {
    struct tm fields;
    int64_t fraction_ns;
    bool has_date, has_time, has_zone;
};

static bool take(const char **at, const char *format, struct tm *fields)
{
    struct tm taken = *fields;
    const char *end = strptime(*at, format, &taken);
    if (end) {
        *at = end;
        *fields = taken;
    }
    return end != NULL;
}

static bool parse_end(const char *text, size_t size, struct clock_time *time)
{
    char copy[64], *end;
    const char *at = copy;
    *time = (struct clock_time){0};
    if (size >= sizeof copy)
        return false;
    snprintf(copy, sizeof copy, "%.*s", (int)size, text);
    time->has_date = strspn(at, "0123456789") == 4 && take(&at, "%F", &time->fields);
    struct tm normalized = time->fields;
    timegm(&normalized);
    if (time->has_date && normalized.tm_mday != time->fields.tm_mday)
        return false;
    at += time->has_date && *at == 'T';
    /* The second form is that of the files' names. */
    bool has_seconds =
        take(&at, "%T", &time->fields) || (time->has_date && take(&at, "%H-%M-%S", &time->fields));
    time->has_time = has_seconds || take(&at, "%R", &time->fields);
    if (has_seconds && *at == '.' && isdigit((unsigned char)at[1])) {
        time->fraction_ns = llround(fmin(strtod(at, &end), 1) * NS_PER_S);
        at = end;
    }
    time->has_zone = time->has_time && take(&at, "%z", &time->fields);
    return !*at && (time->has_date || time->has_time || !size);
}

static bool is_open(const struct clock_time *time)
{
    return !time->has_date && !time->has_time;
}

/* Other separators than ".." are taken where only one reading results. */
static bool parse_ends(const char *text, struct clock_time ends[2])
{
    size_t size = strlen(text), readings = 0;
    if (parse_end(text, size, &ends[0]) && ends[0].has_date && !ends[0].has_time) {
        ends[1] = ends[0];
        return true;
    }
    for (size_t at = 0; at < size; at++) {
        size_t next = at + (starts_with(text + at, "..") ? 2 : strchr(":-/", text[at]) != NULL);
        struct clock_time found[2];
        if (next > at && parse_end(text, at, &found[0]) &&
            parse_end(text + next, size - next, &found[1]) &&
            !(is_open(&found[0]) && is_open(&found[1])) && !readings++)
            memcpy(ends, found, sizeof found);
    }
    return readings == 1;
}

bool is_clock_range(const char *text)
{
    return text && parse_ends(text, (struct clock_time[2]){0});
}

/* A time without a date gets that of `day_ns`. Then `days` are added. */
static int64_t unix_time(const struct clock_time *time, int64_t day_ns, int days)
{
    struct tm fields = time->fields, day;
    long zone = time->has_zone ? fields.tm_gmtoff : 0;
    time_t seconds = day_ns / NS_PER_S + zone;
    if (!time->has_date && (time->has_zone ? gmtime_r : localtime_r)(&seconds, &day)) {
        fields.tm_year = day.tm_year;
        fields.tm_mon = day.tm_mon;
        fields.tm_mday = day.tm_mday;
    }
    fields.tm_mday += days;
    fields.tm_isdst = -1;
    seconds = time->has_zone ? timegm(&fields) - zone : mktime(&fields);
    return MIN(MAX(seconds, 0), MAX_SECONDS) * NS_PER_S + time->fraction_ns;
}

static int64_t last_before(const struct clock_time *time, int64_t limit_ns)
{
    int64_t same_day = unix_time(time, limit_ns, 0);
    return time->has_date || same_day < limit_ns ? same_day : unix_time(time, limit_ns, -1);
}

/* A date alone lasts until its end. */
static int64_t first_after(const struct clock_time *time, int64_t limit_ns)
{
    int64_t same_day = unix_time(time, limit_ns, !time->has_time);
    return time->has_date || same_day > limit_ns ? same_day : unix_time(time, limit_ns, 1);
}

sp_error *clock_range_parse(const char *text, struct clock_range recorded,
                            struct clock_range *range)
{
    struct clock_time ends[2];
    if (!parse_ends(text, ends))
        return error_argument("'%s' is not a range on the clock", text);
    *range = (struct clock_range){0, INT64_MAX};
    if (!is_open(&ends[0]))
        range->from_ns = last_before(&ends[0], recorded.to_ns);
    struct tm start;
    if (ends[0].has_time && !ends[0].has_zone && range->from_ns > 0 &&
        localtime_r(&(time_t){range->from_ns / NS_PER_S}, &start) &&
        start.tm_hour != ends[0].fields.tm_hour && ends[0].fields.tm_sec < 60)
        return error_coded(
            "time", error_argument("'%s' starts at a time that the local clock skips", text));
    if (!is_open(&ends[1]))
        range->to_ns = first_after(
            &ends[1],
            range->from_ns ?: MAX(recorded.from_ns, last_before(&ends[1], recorded.to_ns) - 1));
    return range->from_ns < range->to_ns
               ? NULL
               : error_coded("time", error_argument("'%s' does not end after it starts", text));
}

struct formatted_range clock_format(int64_t unix_ns, const char *format)
{
    struct formatted_range formatted = {""};
    struct tm fields;
    if (localtime_r(&(time_t){unix_ns / NS_PER_S}, &fields))
        strftime(formatted.text, sizeof formatted.text, format, &fields);
    return formatted;
}

int64_t clock_zone_ns(int64_t unix_ns)
{
    struct tm fields;
    return localtime_r(&(time_t){unix_ns / NS_PER_S}, &fields) ? fields.tm_gmtoff * NS_PER_S : 0;
}

static struct formatted_range format_end(int64_t unix_ns)
{
    struct formatted_range end = {""}, zone = clock_format(unix_ns, "%z");
    char fraction[8] = "";
    int milliseconds = (int)(unix_ns % NS_PER_S / NS_PER_MS);
    if (milliseconds)
        snprintf(fraction, sizeof fraction, ".%03d", milliseconds);
    if (unix_ns > 0 && unix_ns < INT64_MAX)
        snprintf(end.text, sizeof end.text, "%.20s%s%.5s", clock_format(unix_ns, "%FT%T").text,
                 fraction, equal(zone.text, "+0000") ? "Z" : zone.text);
    return end;
}

struct formatted_range clock_range_format(struct clock_range range)
{
    struct formatted_range both;
    snprintf(both.text, sizeof both.text, "%.36s..%.36s", format_end(range.from_ns).text,
             format_end(range.to_ns).text);
    return both;
}

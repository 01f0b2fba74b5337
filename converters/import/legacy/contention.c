/* "--- mutex:", "--- contention:" or "--- contentionz 1 ---"; KEY=VALUE; CYCLES COUNT @ ADDRESSES
 */
#include "legacy.h"

#include <math.h>

#define RECORD "# # @"

/* Newer Go runtimes scale each event by the period as they record it, and still write the period.
 * All their numbers are then multiples of it, which raw ones are only by chance. */
static sp_error *find_go_scale(struct legacy_reader *reader, int64_t *period)
{
    const double negligible_chance = 1e-6;
    double chance = 1;
    int64_t numbers[2], stated = *period;
    vec_each (line, &reader->lines.list) {
        if (!match_form(line->text, RECORD, numbers))
            continue;
        if (numbers[0] % stated || numbers[1] % stated)
            return NULL;
        chance /= (double)stated * (double)stated;
    }
    *period = 1;
    return chance == 1 || chance < negligible_chance
               ? NULL
               : warning_add(reader->profile, reader->conversion->run.text, "mutex-scale",
                             "the values seem scaled already, as newer Go writes them; from an "
                             "older Go they are %" PRId64 " times too small",
                             stated);
}

static sp_error *add_contention(struct legacy_reader *reader, const int64_t numbers[2],
                                int64_t period, int64_t hertz)
{
    double delay = (double)numbers[0] * (double)period / (hertz ? (double)hertz / NS_PER_S : 1);
    int64_t values[3];
    if (__builtin_mul_overflow(numbers[1], period, &values[0]) || fabs(delay) >= (double)INT64_MAX)
        return error_limit("a delay overflows 64 bits");
    values[1] = (int64_t)delay;
    values[2] = values[0] / reader->header.period;
    return add_record(reader, values, NULL, 0);
}

sp_error *read_contention(struct legacy_reader *reader)
{
    int64_t hertz = 0, period = 1, duration_ms = 0, discarded = 0, numbers[2];
    bool is_go_mutex = starts_with(take_record(reader), "--- mutex:");
    for (const char *line; strchr(line = peek_line(&reader->lines), '=');) {
        take_line(&reader->lines);
        if (!match_form(line, "cycles/second=#", &hertz) &&
            !match_form(line, "sampling period=#", &period) &&
            !match_form(line, "ms since reset=#", &duration_ms) &&
            !match_form(line, "discarded samples=#", &discarded))
            reject_line(&reader->lines, "is not a known setting");
    }
    if (hertz < 0 || duration_ms < 0 || duration_ms > INT64_MAX / NS_PER_MS)
        return error_format("the heading is damaged");
    period = MAX(period, 1);
    reader->header = (sp_header){.duration_ns = duration_ms * NS_PER_MS,
                                 .period = period,
                                 .period_type = "contentions",
                                 .period_unit = "count"};
    reader->may_be_empty = hertz > 0;
    TRY(sp_profile_add_metric(reader->profile, "contentions", "count"));
    TRY(sp_profile_add_metric(reader->profile, "delay", hertz ? "nanoseconds" : "cycles"));
    reader->header.default_metric = "delay";
    if (period > 1)
        TRY(sp_profile_add_metric(reader->profile, "samples", "count"));
    if (discarded > 0)
        TRY(warning_add(reader->profile, reader->conversion->run.text, "discarded",
                        "the profiler discarded %" PRId64 " samples", discarded));
    if (is_go_mutex)
        TRY(find_go_scale(reader, &period));
    for (const char *addresses; (addresses = take_addresses_after(reader, RECORD, numbers));) {
        TRY(begin_record(reader, addresses));
        TRY(add_contention(reader, numbers, period, hertz));
    }
    return NULL;
}

#include "time_range.h"

#include "units.h"

#include "libsample/profile/unit_scale.h"

#include <ctype.h>
#include <stdio.h>

static bool parse_time(const char *text, size_t size, int64_t *time_us)
{
    SCOPED_MEMORY char *copy = strndup(text, size);
    char *unit;
    if (!size || !copy || !(isdigit((unsigned char)*copy) || *copy == '.'))
        return !size;
    double number = strtod(copy, &unit);
    const char *name = !*unit ? "seconds" : equal(unit, "m") ? "minutes" : unit;
    double microseconds = number * (double)unit_scale_of(name).factor / NS_PER_US;
    if (unit == copy || unit_scale_of(name).kind != UNIT_TIME)
        return false;
    *time_us = llround(fmin(microseconds, (double)MAX_MOMENT_US));
    return true;
}

sp_error *time_range_parse(const char *text, struct time_range *range)
{
    *range = ALL_TIME;
    if (!text)
        return NULL;
    const char *colon = strchr(text, ':');
    if (!colon || !parse_time(text, (size_t)(colon - text), &range->from_us) ||
        !parse_time(colon + 1, strlen(colon + 1), &range->to_us))
        return error_coded(
            "time", error_argument("'%s' is not FROM:TO, such as 1.5:2, 300ms: or :2m, nor a range "
                                   "on the clock, such as 14:00..14:30 or 2027-01-31",
                                   text));
    return range->from_us < range->to_us
               ? NULL
               : error_coded("time", error_argument("'%s' does not end after it starts", text));
}

sp_error *time_range_resolve(const char *text, const sp_profile *profile, struct time_range *range)
{
    if (!is_clock_range(text))
        return time_range_parse(text, range);
    SCOPED(intervals_free) struct intervals intervals = {0};
    SCOPED(runs_free) struct runs runs = {0};
    struct clock_range clock;
    TRY(intervals_find_or_run(profile, &intervals));
    TRY(runs_find(profile, &runs));
    vec_each (name, &runs.names.keys)
        if (!intervals_have_run(&intervals, name->data))
            return error_argument("'%s' is on the clock, but %s; give seconds, as in 1.5:2", text,
                                  runs_total(&runs) > 1
                                      ? "each of these runs counts from its own start"
                                      : "the profile has no date");
    struct coverage all = intervals_cover(&intervals, 0, INT64_MAX);
    TRY(clock_range_parse(text, (struct clock_range){all.start_ns, all.end_ns}, &clock));
    int64_t origin_us = intervals.origin_ns / NS_PER_US;
    *range = (struct time_range){MAX(clock.from_ns / NS_PER_US - origin_us, 0),
                                 MAX(clock.to_ns / NS_PER_US - origin_us, 0)};
    return NULL;
}

struct clock_range time_range_on_clock(struct time_range range, int64_t origin_ns)
{
    int64_t most_us = (INT64_MAX - origin_ns) / NS_PER_US;
    return (struct clock_range){origin_ns + MIN(range.from_us, most_us) * NS_PER_US,
                                origin_ns + MIN(range.to_us, most_us) * NS_PER_US};
}

struct formatted_range time_range_format(int64_t start_us, int64_t end_us)
{
    struct formatted_range range;
    snprintf(range.text, sizeof range.text, "%.3f:%.3f", floor((double)start_us / 1e3) / 1e3,
             ceil((double)end_us / 1e3) / 1e3);
    return range;
}

static uint32_t run_of(const sp_profile *profile, const struct runs *runs, size_t sample)
{
    return runs->of_labels.items[sp_profile_sample(profile, sample).labels];
}

sp_error *list_moments_of_all_runs(const sp_profile *profile, struct warnings *warnings,
                                   moment_vec *moments)
{
    SCOPED(runs_free) struct runs runs = {0};
    SCOPED_VEC(bool) is_timed = {0};
    TRY(profile_list_moments(profile, moments));
    TRY(runs_find(profile, &runs));
    TRY(vec_extend_to(&is_timed, runs.counts.count));
    vec_each (moment, moments)
        is_timed.items[run_of(profile, &runs, moment->sample)] = true;
    for (size_t i = 0; i < sp_profile_sample_count(profile); i++) {
        uint32_t run = run_of(profile, &runs, i);
        if (!is_timed.items[run])
            return error_coded("no-times",
                               error_argument("%s no times", moments->count
                                                                 ? "some of the profile's runs have"
                                                                 : "the profile has"));
    }
    double resolution = facts_of_profile(profile).of[FACT_GRAIN].number;
    return resolution > 0
               ? warn(warnings, "thinned",
                      "the timeline was downsampled: times are accurate to %s, totals are exact",
                      format_value(resolution, "nanoseconds").text)
               : NULL;
}

/* Sums over one sample's moments. `before` is for each end of the range. */
struct weights {
    double all, before[2];
    double estimated; /* within the range */
};

static int64_t part_of(int64_t value, double share)
{
    return share >= 1 ? value : (int64_t)llroundl((long double)value * share);
}

sp_error *find_run_lengths(const sp_profile *profile, const struct runs *runs,
                           const moment_vec *moments, address_vec *lengths_us)
{
    vec_each (facts, &runs->facts)
        TRY(vec_push(lengths_us, (uint64_t)fmin(facts->of[FACT_ELAPSED].number / NS_PER_US,
                                                (double)MAX_MOMENT_US)));
    vec_each (moment, moments) {
        uint64_t *length = &lengths_us->items[run_of(profile, runs, moment->sample)];
        sp_moment spread = moment_spread(*moment, 0);
        *length = MAX(*length, (uint64_t)(spread.start_us + spread.duration_us));
    }
    return NULL;
}

sp_error *time_range_apply(struct time_range range, struct warnings *warnings,
                           struct selection *selection)
{
    const sp_profile *profile = selection->profile;
    size_t count = sp_profile_sample_count(profile), width = sp_profile_metric_count(profile);
    const int64_t ends[] = {range.from_us, range.to_us};
    SCOPED_MEMORY moment_vec moments = {0};
    SCOPED_VEC(struct weights) weights = {0};
    SCOPED(runs_free) struct runs runs = {0};
    SCOPED_MEMORY address_vec lengths = {0};
    TRY(list_moments_of_all_runs(profile, warnings, &moments));
    TRY(runs_find(profile, &runs));
    TRY(find_run_lengths(profile, &runs, &moments, &lengths));
    TRY(vec_extend_to(&weights, count));
    TRY(vec_extend_to(&selection->timed_values, count * width));
    TRY(vec_extend_to(&selection->spread_values, width));
    vec_each (moment, &moments) {
        struct weights *weight = &weights.items[moment->sample];
        weight->all += (double)moment->weight;
        sp_moment spread =
            moment_spread(*moment, (int64_t)lengths.items[run_of(profile, &runs, moment->sample)]);
        double shares[2];
        for (int end = 0; end < 2; end++) {
            shares[end] = share_before(spread.start_us, spread.duration_us, ends[end]);
            weight->before[end] += (double)moment->weight * shares[end];
        }
        /* An interval that lies wholly within the range needs no estimate. */
        double inside = shares[1] - shares[0];
        if (is_untimed(moment))
            weight->estimated +=
                (double)moment->weight *
                (moment->start_us == SP_NO_TIME ? inside : fmin(inside, 1 - inside));
    }
    uint64_t longest = 0;
    for (size_t i = 0; i < count; i++) {
        struct weights weight = weights.items[i];
        int64_t length = (int64_t)lengths.items[run_of(profile, &runs, i)];
        double shares[2];
        for (int end = 0; end < 2; end++)
            shares[end] = ends[end] > length ? 1
                          : weight.all > 0   ? weight.before[end] / weight.all
                                             : share_before(0, length, ends[end]);
        double estimated = weight.all > 0 ? weight.estimated / weight.all : shares[1] - shares[0];
        const int64_t *values = sp_profile_sample(profile, i).values;
        for (size_t metric = 0; metric < width; metric++) {
            selection->timed_values.items[i * width + metric] =
                part_of(values[metric], shares[1]) - part_of(values[metric], shares[0]);
            selection->spread_values.items[metric] += (double)values[metric] * estimated;
        }
        longest = MAX(longest, (uint64_t)length);
    }
    selection->range = range;
    if (!range.to_us)
        return warn_because(warnings, "no-match", "time",
                            "the range ends before the profile starts");
    return (uint64_t)range.from_us > longest
               ? warn_because(warnings, "no-match", "time",
                              "the range starts after the profile ends, at %s",
                              format_value((double)longest * NS_PER_US, "nanoseconds").text)
               : NULL;
}

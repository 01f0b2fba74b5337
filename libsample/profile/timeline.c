#include "timeline.h"

#include "model.h"
#include "runs.h"
#include "timeline_codec.h"

struct sp_timeline {
    moment_vec moments;
};

bool profile_has_timeline(const sp_profile *profile)
{
    return profile->packed_timeline.count || profile->moments.count;
}

const char *profile_timeline_problem(const sp_profile *profile)
{
    return profile->timeline_problem;
}

sp_error *profile_list_moments(const sp_profile *profile, moment_vec *moments)
{
    if (profile->timeline_problem)
        return error_format("the timeline %s", profile->timeline_problem);
    TRY(timeline_unpack(bytes_of(&profile->packed_timeline), profile->samples.count, moments));
    return vec_append(moments, profile->moments.items, profile->moments.count);
}

sp_error *profile_salvage_moments(const sp_profile *profile, moment_vec *moments, bool *is_damaged)
{
    size_t before = moments->count;
    sp_error *error = profile_list_moments(profile, moments);
    *is_damaged = error && sp_error_kind_of(error) == SP_ERROR_FORMAT;
    if (!*is_damaged)
        return error;
    moments->count = before;
    sp_error_free(error);
    return NULL;
}

sp_error *warn_timeline_dropped(const sp_profile *from, sp_profile *to)
{
    SCOPED(runs_free) struct runs runs = {0};
    TRY(runs_find(from, &runs));
    const char *run = interned(&runs.names, 0);
    return warning_add(to, *run ? run : FOLDED_RUN_PREFIX "0", "timeline",
                       "a damaged timeline was ignored; totals are not affected");
}

static sp_error *check_moment(const sp_moment *moment, int64_t min_start_us)
{
    return moment_is_valid(moment) && moment->start_us >= min_start_us
               ? NULL
               : error_argument("a moment needs a weight above 0, and a start "
                                "and a duration from 0 to 2^50 microseconds");
}

sp_error *profile_add_moment(sp_profile *profile, sp_moment moment)
{
    TRY(check_moment(&moment, INT64_MIN));
    return vec_push(&profile->moments, moment);
}

sp_error *sp_profile_add_timed_sample(sp_profile *profile, const sp_sample *sample,
                                      const sp_moment *moments, size_t count)
{
    uint32_t id;
    for (size_t i = 0; i < count; i++)
        TRY(check_moment(&moments[i], SP_NO_TIME));
    TRY(vec_reserve(&profile->moments, profile->moments.count + count));
    TRY(profile_add_numbered_sample(profile, sample, &id));
    for (size_t i = 0; i < count; i++) {
        TRY(vec_push(&profile->moments, moments[i]));
        vec_last(&profile->moments)->sample = id;
    }
    return NULL;
}

sp_error *sp_timeline_new(const sp_profile *profile, sp_timeline **result)
{
    TRY(allocate(*result, 1));
    sp_error *error = profile_list_moments(profile, &(*result)->moments);
    if (error)
        sp_timeline_free(TAKE(*result));
    return error;
}

void sp_timeline_free(sp_timeline *timeline)
{
    if (timeline)
        vec_free(&timeline->moments);
    free(timeline);
}

size_t sp_timeline_count(const sp_timeline *timeline)
{
    return timeline->moments.count;
}

sp_moment sp_timeline_moment(const sp_timeline *timeline, size_t index)
{
    sp_moment moment = timeline->moments.items[index];
    return moment.start_us < SP_NO_TIME ? (sp_moment){moment.sample, SP_NO_TIME, 0, moment.weight}
                                        : moment;
}

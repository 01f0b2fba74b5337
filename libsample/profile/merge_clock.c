/* Lays intervals end to end. The origin is known only at the end, so until then times are Unix. */
#include "merger.h"

sp_error *merge_intervals(sp_merger *merger, const struct intervals *intervals)
{
    if (!intervals->list.count || merger->flags & SP_MERGE_DROP_LABELS)
        return NULL;
    merger->first_start_ns = MIN(merger->first_start_ns ?: INT64_MAX, intervals->origin_ns);
    if (origin_for(intervals->origin_ns) < origin_for(intervals->list.items[0].start_ns))
        TRY(interval_add(merger->sum, "", intervals->origin_ns, intervals->origin_ns));
    vec_each (span, &intervals->list)
        TRY(interval_add(merger->sum, interned(&intervals->runs, span->run), span->start_ns,
                         span->end_ns));
    return NULL;
}

sp_error *merger_set_origin(sp_merger *merger, int64_t origin_ns)
{
    if (!origin_ns || origin_ns >= origin_for(merger->first_start_ns))
        return NULL;
    merger->first_start_ns = merger->sum->header.time_ns = origin_ns;
    return interval_add(merger->sum, "", origin_ns, origin_ns);
}

sp_error *merge_clock_moments(sp_merger *merger, const sp_profile *input,
                              const struct intervals *intervals, const id_vec *samples,
                              size_t first)
{
    moment_vec *moments = &merger->sum->moments;
    SCOPED_VEC(bool) is_on_clock = {0}; /* by label set */
    SCOPED_VEC(bool) has_moment = {0};
    size_t metric, kept = first;
    TRY(sp_profile_find_metric(input, NULL, &metric));
    TRY(vec_extend_to(&is_on_clock, sp_profile_labels_count(input)));
    for (sp_labels_id id = 0; id < is_on_clock.count; id++)
        is_on_clock.items[id] =
            intervals_have_run(intervals, label_find(input, id, LABEL_RUN).text);
    TRY(vec_extend_to(&has_moment, input->samples.count));
    for (size_t i = first; i < moments->count; i++)
        has_moment.items[moments->items[i].sample] = true;
    for (size_t i = 0; i < has_moment.count; i++) {
        int64_t value = profile_values(input, i)[metric];
        if (!has_moment.items[i] && is_on_clock.items[input->samples.items[i].labels])
            TRY(vec_push(moments, (sp_moment){i, SP_NO_TIME, 0, MAX(value, 1)}));
    }
    int64_t origin_us = intervals->origin_ns / NS_PER_US,
            length_us = intervals_cover(intervals, 0, INT64_MAX).end_ns / NS_PER_US - origin_us;
    for (size_t i = first; i < moments->count; i++) {
        sp_moment moment = moments->items[i];
        bool moves = is_on_clock.items[input->samples.items[moment.sample].labels];
        moment.sample = samples->items[moment.sample];
        if (!moves) {
            moments->items[kept++] = moment;
            continue;
        }
        if (moment.start_us == SP_NO_TIME)
            moment = (sp_moment){moment.sample, untimed_start(0), length_us, moment.weight};
        moment_delay(&moment, origin_us);
        TRY(vec_push(&merger->clock_moments, moment));
    }
    moments->count = kept;
    return NULL;
}

sp_error *rebase_clock_moments(sp_merger *merger)
{
    moment_vec *others = &merger->sum->moments;
    if (!merger->clock_moments.count)
        return NULL;
    vec_each (moment, &merger->clock_moments) {
        moment_delay(moment, -origin_for(merger->first_start_ns) / NS_PER_US);
        if (!moment_is_valid(moment))
            return error_limit("the intervals lie over 35 years apart; some clock was wrong");
    }
    TRY(vec_append(&merger->clock_moments, others->items, others->count));
    vec_free(others);
    *others = merger->clock_moments;
    merger->clock_moments = (moment_vec){0};
    return NULL;
}

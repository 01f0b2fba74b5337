#include "lanes.h"

#include "libsample/analysis/select/time_range.h"
#include "libsample/profile/conventions.h"
#include "libsample/profile/runs.h"

void lanes_free(struct lanes *lanes)
{
    vec_free(&lanes->list);
    vec_free(&lanes->spans);
}

sp_error *number_threads(const sp_profile *profile, id_vec *thread_of_labels, size_t *count)
{
    SCOPED(interner_free) struct interner threads = {0};
    TRY(vec_extend_to(thread_of_labels, sp_profile_labels_count(profile)));
    for (sp_labels_id id = 0; id < thread_of_labels->count; id++) {
        uint64_t key[] = {(uintptr_t)label_find(profile, id, LABEL_RUN).text,
                          (uint64_t)label_find(profile, id, "tid").number};
        TRY(intern(&threads, key, sizeof key, &thread_of_labels->items[id]));
    }
    *count = threads.keys.count;
    return NULL;
}

/* For each profile sample, the value of one unit of moment weight; 0 if it is filtered out. */
static sp_error *find_unit_values(const struct stacks *stacks, const moment_vec *moments,
                                  double *unit_values)
{
    SCOPED_VEC(double) weights = {0};
    TRY(vec_extend_to(&weights, sp_profile_sample_count(stacks->profile)));
    vec_each (moment, moments)
        weights.items[moment->sample] += (double)moment->weight;
    for (size_t i = 0; i < weights.count; i++)
        if (weights.items[i] > 0 && selected_index(&stacks->selection, i) != NO_ID)
            unit_values[i] = (double)sp_profile_sample(stacks->profile, i).values[stacks->metric] /
                             weights.items[i];
    return NULL;
}

/* Clips a moment to the selected range. Returns false if no value remains. */
static bool clip_moment(const struct stacks *stacks, const sp_moment *moment, double unit_value,
                        struct span *span)
{
    struct time_range range = selected_range(&stacks->selection);
    if (is_untimed(moment))
        return false;
    double share = share_before(moment->start_us, moment->duration_us, range.to_us) -
                   share_before(moment->start_us, moment->duration_us, range.from_us);
    int64_t start = MAX(moment->start_us, range.from_us),
            end = MIN(moment->start_us + moment->duration_us, range.to_us);
    *span = (struct span){start, end - start, share * unit_value * (double)moment->weight,
                          selected_index(&stacks->selection, moment->sample)};
    return span->value > 0;
}

static int compare_spans(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    return 2 * COMPARE(a->start_us, b->start_us) + COMPARE(a->sample, b->sample);
}

void lane_identify(const struct stacks *stacks, uint32_t sample, struct lane *lane)
{
    lane->run = stacks_label(stacks, sample, LABEL_RUN).text;
    lane->comm = stacks_label(stacks, sample, "comm").text;
    lane->command = stacks_label(stacks, sample, LABEL_COMMAND).text;
    lane->pid = stacks_label(stacks, sample, "pid").number;
    lane->tid = stacks_label(stacks, sample, "tid").number;
}

static void finish_lane(const struct stacks *stacks, struct lane *lane)
{
    bool is_sorted = true;
    each_span (span, lane) {
        is_sorted &= span == lane->first || span[-1].start_us <= span->start_us;
        lane->end_us = MAX(lane->end_us, span_end(span));
        lane->total += span->value;
    }
    if (!is_sorted)
        qsort(lane->first, (size_t)(lane->end - lane->first), sizeof *lane->first, compare_spans);
    lane->start_us = lane->first->start_us;
    lane_identify(stacks, lane->end[-1].sample, lane);
}

static int compare_lanes(const void *left, const void *right)
{
    const struct lane *a = left, *b = right;
    return 2 * COMPARE(a->start_us, b->start_us) + COMPARE(a->first, b->first);
}

/* A counting sort by thread: each lane is a contiguous slice of `spans`. */
static sp_error *fill_lanes(const struct stacks *stacks, const moment_vec *moments,
                            const double *unit_values, struct lanes *lanes)
{
    SCOPED_MEMORY id_vec thread_of_labels = {0};
    SCOPED_MEMORY id_vec threads = {0};
    SCOPED_VEC(size_t) counts = {0};
    size_t thread_count, total = 0;
    struct span span;
    TRY(number_threads(stacks->profile, &thread_of_labels, &thread_count));
    for (size_t i = 0; i < sp_profile_sample_count(stacks->profile); i++)
        TRY(vec_push(&threads,
                     thread_of_labels.items[sp_profile_sample(stacks->profile, i).labels]));
    TRY(vec_extend_to(&counts, thread_count));
    TRY(vec_extend_to(&lanes->list, thread_count));
    TRY(vec_reserve(&lanes->spans, moments->count + 1));
    vec_each (moment, moments)
        counts.items[threads.items[moment->sample]]++;
    for (size_t i = 0; i < thread_count; total += counts.items[i++])
        lanes->list.items[i].first = lanes->list.items[i].end = lanes->spans.items + total;
    vec_each (moment, moments)
        if (clip_moment(stacks, moment, unit_values[moment->sample], &span))
            *lanes->list.items[threads.items[moment->sample]].end++ = span;
    return NULL;
}

sp_error *lanes_build(const struct stacks *stacks, struct warnings *warnings, struct lanes *lanes)
{
    SCOPED_MEMORY moment_vec moments = {0};
    SCOPED_MEMORY double *unit_values = NULL;
    TRY(list_moments_of_all_runs(stacks->profile, warnings, &moments));
    TRY(allocate(unit_values, sp_profile_sample_count(stacks->profile) + 1));
    TRY(find_unit_values(stacks, &moments, unit_values));
    TRY(fill_lanes(stacks, &moments, unit_values, lanes));
    size_t kept = 0;
    lanes->start_us = selected_range(&stacks->selection).from_us;
    lanes->end_us = lanes->start_us + 1;
    lanes->untimed = (double)stacks->total;
    vec_each (lane, &lanes->list) {
        if (lane->first == lane->end)
            continue;
        finish_lane(stacks, lane);
        lanes->end_us = MAX(lanes->end_us, lane->end_us);
        lanes->untimed -= lane->total;
        lanes->list.items[kept++] = *lane;
    }
    lanes->list.count = kept;
    vec_sort(&lanes->list, compare_lanes);
    return NULL;
}

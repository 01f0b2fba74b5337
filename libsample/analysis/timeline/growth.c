#include "growth.h"

#include "libsample/analysis/select/ownership.h"
#include "libsample/analysis/select/time_range.h"
#include "libsample/profile/conventions.h"

struct size_change {
    int64_t time_us;
    double bytes;
    uint32_t row;
};

struct heap_history {
    const struct stacks *stacks;
    VEC(struct size_change) changes;
    VEC(double) initial_sizes; /* by row: bytes still in use from an earlier interval */
    id_vec key_of_row;
    bool has_snapshots; /* a moment is then a size that lasts, not a change */
};

static void heap_history_free(struct heap_history *history)
{
    vec_free(&history->changes);
    vec_free(&history->initial_sizes);
    vec_free(&history->key_of_row);
}

void growth_free(struct growth *growth)
{
    activity_free(&growth->activity);
    vec_free(&growth->sizes);
}

/* Frees sort first within a microsecond, so that a realloc does not count twice. */
static int compare_changes(const void *left, const void *right)
{
    const struct size_change *a = left, *b = right;
    return 4 * COMPARE(a->time_us, b->time_us) + 2 * COMPARE(a->bytes, b->bytes) +
           COMPARE(a->row, b->row);
}

/* For each profile sample, finds the allocating function and the net bytes of all its moments. */
static sp_error *sum_samples(struct heap_history *history, const double *first_shares,
                             struct size_change *sums)
{
    const struct stacks *stacks = history->stacks;
    const sp_profile *profile = stacks->profile;
    SCOPED(ownership_free) struct ownership ownership = {0};
    SCOPED_MEMORY id_vec frames = {0};
    size_t alloc_metric = metric_named(profile, METRIC_SNAPSHOT_SPACE), released_metric = 0,
           inuse_metric = 0;
    history->has_snapshots = alloc_metric != SIZE_MAX;
    if (!history->has_snapshots) {
        TRY(sp_profile_find_metric(profile, METRIC_ALLOC_SPACE, &alloc_metric));
        TRY(sp_profile_find_metric(profile, METRIC_RELEASED_SPACE, &released_metric));
        TRY(sp_profile_find_metric(profile, METRIC_INUSE_SPACE, &inuse_metric));
    }
    TRY(ownership_of(profile, &ownership));
    TRY(vec_extend_to(&history->initial_sizes, stacks->rows.count));
    for (size_t i = 0; i < sp_profile_sample_count(profile); i++) {
        sp_sample sample = sp_profile_sample(profile, i);
        uint32_t index = selected_index(&stacks->selection, i);
        if (index == NO_ID)
            continue;
        TRY(expand_sample(stacks, index, &frames));
        sums[i].row = stacks->frames.items[representative_frame(&ownership, stacks, &frames)].row;
        sums[i].bytes = (double)sample.values[alloc_metric];
        if (history->has_snapshots)
            continue;
        sums[i].bytes -= (double)sample.values[released_metric];
        /* Memory left at process exit is labelled as released, but also counts as in use. */
        if (!label_find(profile, sample.labels, LABEL_RELEASED).key)
            history->initial_sizes.items[sums[i].row] +=
                first_shares[i] * ((double)sample.values[inuse_metric] - sums[i].bytes);
    }
    return NULL;
}

/* Each interval counts the blocks in use anew, so only a run's first tells what it began with.
 * Finds each sample's share in that interval. */
static sp_error *find_first_shares(const sp_profile *profile, const moment_vec *moments,
                                   const double *weights, double *shares)
{
    SCOPED(intervals_free) struct intervals intervals = {0};
    SCOPED_MEMORY address_vec ends_us = {0}; /* by run */
    TRY(intervals_find(profile, &intervals));
    TRY(vec_extend_to(&ends_us, intervals.runs.keys.count));
    vec_each (span, &intervals.list)
        if (!ends_us.items[span->run])
            ends_us.items[span->run] =
                (uint64_t)(span->end_ns / NS_PER_US - intervals.origin_ns / NS_PER_US);
    for (size_t i = 0; i < sp_profile_sample_count(profile); i++)
        shares[i] = 1;
    for (size_t i = 0; intervals.list.count > 1 && i < moments->count; i++) {
        sp_moment moment = moment_spread(moments->items[i], 0);
        const char *name =
            label_find(profile, sp_profile_sample(profile, moment.sample).labels, LABEL_RUN).text;
        uint32_t run = interner_find(&intervals.runs, name, strlen(name));
        if (run != NO_ID && (uint64_t)moment.start_us >= ends_us.items[run])
            shares[moment.sample] -= (double)moment.weight / weights[moment.sample];
    }
    return NULL;
}

static sp_error *list_changes(struct heap_history *history, struct warnings *warnings,
                              int64_t *end_us)
{
    const sp_profile *profile = history->stacks->profile;
    SCOPED_MEMORY moment_vec moments = {0};
    SCOPED_VEC(struct size_change) sums = {0};
    SCOPED_VEC(double) weights = {0};
    SCOPED_VEC(double) first_shares = {0};
    TRY(list_moments_of_all_runs(profile, warnings, &moments));
    TRY(vec_extend_to(&sums, sp_profile_sample_count(profile)));
    TRY(vec_extend_to(&weights, sums.count));
    TRY(vec_extend_to(&first_shares, sums.count));
    vec_each (moment, &moments)
        weights.items[moment->sample] += (double)moment->weight;
    TRY(find_first_shares(profile, &moments, weights.items, first_shares.items));
    TRY(sum_samples(history, first_shares.items, sums.items));
    vec_each (moment, &moments) {
        struct size_change change = sums.items[moment->sample];
        if (is_untimed(moment) || !moment->weight)
            continue;
        change.time_us = moment->start_us + (history->has_snapshots ? 0 : moment->duration_us / 2);
        change.bytes *= (double)moment->weight / weights.items[moment->sample];
        *end_us = MAX(*end_us, moment->start_us + moment->duration_us + 1);
        if (change.bytes != 0)
            TRY(vec_push(&history->changes, change));
        if (history->has_snapshots)
            TRY(vec_push(&history->changes,
                         (struct size_change){change.time_us + moment->duration_us, -change.bytes,
                                              change.row}));
    }
    vec_sort(&history->changes, compare_changes);
    return NULL;
}

static sp_error *choose_keys(struct heap_history *history, struct time_range range,
                             struct activity *activity)
{
    SCOPED_VEC(double) sizes = {0};
    __typeof__(&activity->legend) legend = &activity->legend;
    TRY(vec_append(&sizes, history->initial_sizes.items, history->initial_sizes.count));
    for (uint32_t row = 0; row < sizes.count; row++)
        TRY(vec_push(legend, (struct legend_entry){row, .value = sizes.items[row]}));
    vec_each (change, &history->changes) {
        double size = sizes.items[change->row] += change->bytes,
               *peak = &legend->items[change->row].value;
        if (change->time_us < range.to_us)
            *peak = change->time_us < range.from_us ? size : fmax(*peak, size);
    }
    vec_sort(legend, compare_legend_entries);
    legend->count = MIN(legend->count, (size_t)GROWTH_KEYS - 1);
    while (legend->count && vec_last(legend)->value < 1)
        legend->count--;
    TRY(ids_reset(&history->key_of_row, sizes.count));
    for (uint32_t key = 0; key < legend->count; key++)
        history->key_of_row.items[legend->items[key].row] = key;
    vec_each (key, &history->key_of_row)
        *key = MIN(*key, (uint32_t)GROWTH_KEYS - 1);
    return NULL;
}

static void fill_cells(const struct heap_history *history, struct growth *growth)
{
    const struct activity *activity = &growth->activity;
    double sizes[GROWTH_KEYS] = {0}, total = 0;
    size_t next = 0;
    for (size_t row = 0; row < history->initial_sizes.count; row++) {
        sizes[history->key_of_row.items[row]] += history->initial_sizes.items[row];
        total += history->initial_sizes.items[row];
    }
    for (size_t cell = 0; cell < activity->width; cell++) {
        double start = (double)activity->start_us + (double)cell * activity->cell_us,
               peak = -INFINITY;
        for (;; next++) {
            const struct size_change *change =
                next < history->changes.count ? &history->changes.items[next] : NULL;
            if ((!change || (double)change->time_us >= start) && total > peak) {
                memcpy(growth->sizes.items + cell * GROWTH_KEYS, sizes, sizeof sizes);
                peak = total;
            }
            if (!change || (double)change->time_us >= start + activity->cell_us)
                break;
            sizes[history->key_of_row.items[change->row]] += change->bytes;
            total += change->bytes;
        }
        growth->peak = fmax(growth->peak, peak);
    }
}

sp_error *growth_query(const struct stacks *stacks, struct time_range range, size_t width,
                       struct warnings *warnings, struct growth *growth)
{
    SCOPED(heap_history_free) struct heap_history history = {.stacks = stacks};
    int64_t end_us = 0;
    TRY(list_changes(&history, warnings, &end_us));
    TRY(choose_keys(&history, range, &growth->activity));
    TRY(vec_extend_to(&growth->sizes, width * GROWTH_KEYS));
    growth->activity.width = width;
    growth->activity.start_us = range.from_us;
    growth->activity.cell_us =
        (double)MAX(MIN(end_us, range.to_us) - range.from_us, 1) / (double)width;
    fill_cells(&history, growth);
    return NULL;
}

#include "changes.h"

#include "explanation.h"
#include "steps.h"

#include <math.h>

enum {
    COLUMNS_AT_ONCE = 256, /* bounds the memory for the functions' series */
    MAX_COMPARED = 30,     /* bins on each side; over more, the daily cycle would interfere */
};
#define MIN_WEIGHT 1e-3
#define STRAIGHT_SECONDS 4320.0 /* a twentieth of a day */

struct detection {
    const struct bins *bins;
    size_t count, straight_reach;
    double mean_total;
    double *values, *weights;
    struct other_days *other_days;
    step_vec steps;
    size_t total_steps; /* they come first */
};

static void detection_free(struct detection *detection)
{
    free(detection->values);
    free(detection->weights);
    free(detection->other_days);
    vec_free(&detection->steps);
}

void history_changes_free(history_change_vec *changes)
{
    vec_each (change, changes)
        vec_free(&change->functions);
    vec_free(changes);
}

static void find_other_days(struct detection *detection)
{
    const __typeof__(detection->bins->list) *bins = &detection->bins->list;
    for (size_t i = 0; i < bins->count; i++) {
        const struct bin *bin = &bins->items[i];
        struct other_days *days = &detection->other_days[i];
        uint64_t middle_ns = (uint64_t)(bin->start_ns + (bin->end_ns - bin->start_ns) / 2);
        /* One day before, one after, two before, and so on. */
        for (int64_t turn = 2; turn < 2 * OTHER_DAYS + 2 && days->count < OTHER_DAYS; turn++) {
            uint64_t time_ns =
                middle_ns + (uint64_t)((turn % 2 ? 1 : -1) * (turn / 2) * NS_PER_DAY);
            const struct bin *other = vec_floor(bins, start_ns, time_ns);
            if (other && other != bin && time_ns < (uint64_t)other->end_ns)
                days->at[days->count++] = (uint32_t)(other - bins->items);
        }
    }
}

/* Turns amounts in `weights` into precisions, and returns the typical amount. Noise other than
 * sampling error does not shrink with more samples, so no weight is above 2. */
static double normalize_weights(struct detection *detection)
{
    size_t count = 0;
    for (size_t i = 0; i < detection->count; i++)
        if (detection->weights[i] > 0)
            detection->values[count++] = detection->weights[i];
    double typical = median_of(detection->values, count);
    for (size_t i = 0; i < detection->count; i++)
        detection->weights[i] = fmax(
            count ? 2 * detection->weights[i] / (detection->weights[i] + typical) : 1, MIN_WEIGHT);
    return typical;
}

/* Load multiplies, so the series is a logarithm. The offset keeps idle times from dominating. */
static sp_error *find_total_steps(struct detection *detection)
{
    const struct bin *bins = detection->bins->list.items;
    double offset = MIN_CHANGE_SHARE * detection->mean_total;
    for (size_t i = 0; i < detection->count; i++)
        detection->weights[i] = bin_seconds(&bins[i]);
    normalize_weights(detection);
    for (size_t i = 0; i < detection->count; i++)
        detection->values[i] = log(bins[i].total + offset);
    TRY(steps_find(&(struct series){detection->values, detection->weights, detection->other_days,
                                    detection->count, detection->straight_reach, MIN_CHANGE_SHARE,
                                    .significance = FALSE_CHANGE_RATE / 2},
                   &detection->steps));
    vec_each (step, &detection->steps) {
        step->before = fmax(exp(step->before) - offset, 0);
        step->after = fmax(exp(step->after) - offset, 0);
    }
    detection->total_steps = detection->steps.count;
    return NULL;
}

/* Numbers the functions that are large in enough bins to make one side of a step. */
static sp_error *choose_columns(const struct cost_history *history, const bool *wanted,
                                enum history_cost cost, id_vec *columns, size_t *count)
{
    columns->count = *count = 0;
    TRY(vec_extend_to(columns, history->functions.count));
    vec_each (slice, &history->slices)
        each_entry (entry, slice)
            columns->items[entry->function] +=
                !entry->line && entry->costs[cost] >= MIN_CHANGE_SHARE * slice->total &&
                /* For a leaf, the two costs are one series. */
                (cost == SELF_COST || entry->costs[INCLUSIVE_COST] > entry->costs[SELF_COST]);
    for (size_t id = 0; id < columns->count; id++)
        columns->items[id] = columns->items[id] >= MIN_STEP_SIDE && (!wanted || wanted[id])
                                 ? (uint32_t)(*count)++
                                 : NO_ID;
    return NULL;
}

static sp_error *find_share_steps(struct detection *detection, const struct cost_history *history,
                                  const bool *wanted, enum history_cost cost)
{
    const struct bin *bins = detection->bins->list.items;
    size_t length = detection->count, count;
    SCOPED_MEMORY id_vec columns = {0};
    SCOPED_MEMORY float *rates = NULL;
    TRY(choose_columns(history, wanted, cost, &columns, &count));
    TRY(allocate(rates, MIN(count, (size_t)COLUMNS_AT_ONCE) * length));
    bool counts_samples = false;
    for (size_t i = 0; i < length; i++)
        counts_samples |= bins[i].samples > 0;
    for (size_t i = 0; i < length; i++)
        detection->weights[i] =
            counts_samples ? bins[i].samples : bins[i].total * bin_seconds(&bins[i]);
    double typical = normalize_weights(detection);
    struct series series = {detection->values,
                            detection->weights,
                            detection->other_days,
                            length,
                            detection->straight_reach,
                            MIN_CHANGE_SHARE,
                            counts_samples ? typical : 0,
                            FALSE_CHANGE_RATE / 4 / (double)count};
    for (size_t column = 0; column < count; column++) {
        if (column % COLUMNS_AT_ONCE == 0)
            bins_fill_rates(detection->bins, columns.items, column,
                            MIN(count - column, (size_t)COLUMNS_AT_ONCE), cost, rates);
        const float *own = rates + column % COLUMNS_AT_ONCE * length;
        for (size_t i = 0; i < length; i++)
            detection->values[i] = bins[i].total > 0 ? own[i] / bins[i].total : 0;
        TRY(steps_find(&series, &detection->steps));
    }
    return NULL;
}

static int compare_by_strength(const void *left, const void *right, void *context)
{
    const struct step_found *steps = context, *a = &steps[*(const uint32_t *)left],
                            *b = &steps[*(const uint32_t *)right];
    return 2 * COMPARE(b->strength, a->strength) + COMPARE(a->at, b->at);
}

static sp_error *group_steps(const struct detection *detection, history_change_vec *changes)
{
    SCOPED_MEMORY id_vec order = {0};
    for (uint32_t i = 0; i < detection->steps.count; i++)
        TRY(vec_push(&order, i));
    vec_sort_with(&order, compare_by_strength, detection->steps.items);
    vec_each (index, &order) {
        const struct step_found *step = &detection->steps.items[*index];
        struct history_change *near = NULL;
        vec_each (change, changes)
            if (change->at + step->slack >= step->at && change->at <= step->at + step->slack)
                near = near ?: change;
        if (!near)
            TRY(vec_push(changes, (struct history_change){.at = step->at}));
        near = near ?: vec_last(changes);
        if (*index < detection->total_steps && !near->total_stepped) {
            near->total_stepped = true;
            near->totals[EARLIER] = step->before;
            near->totals[LATER] = step->after;
        }
    }
    return NULL;
}

static int compare_by_time(const void *left, const void *right)
{
    return COMPARE(((const struct history_change *)left)->at,
                   ((const struct history_change *)right)->at);
}

/* A bin next to a change may contain it, and is left out if the rest can be compared. */
static struct window window_within(size_t first, size_t end, size_t count, int side)
{
    enum { MIN_COMPARED = 2 };
    bool is_near_first = side == LATER;
    struct window window = {first, end};
    for (int pass = 0; pass < 2; pass++, is_near_first = !is_near_first)
        if (window.end - window.first > MIN_COMPARED) {
            window.first += is_near_first && first > 0;
            window.end -= !is_near_first && end < count;
        }
    size_t size = MIN(window.end - window.first, (size_t)MAX_COMPARED);
    return side == LATER ? (struct window){window.first, window.first + size}
                         : (struct window){window.end - size, window.end};
}

sp_error *history_changes_find(const struct cost_history *history, const struct bins *bins,
                               const bool *wanted, history_change_vec *changes)
{
    SCOPED(detection_free) struct detection detection = {bins, .count = bins->list.count};
    double seconds = 0;
    vec_each (bin, &bins->list) {
        detection.mean_total += bin->total / (double)detection.count;
        seconds += bin_seconds(bin);
    }
    if (detection.mean_total <= 0)
        return NULL;
    detection.straight_reach = (size_t)(STRAIGHT_SECONDS / seconds * (double)detection.count);
    TRY(allocate(detection.values, detection.count));
    TRY(allocate(detection.weights, detection.count));
    TRY(allocate(detection.other_days, detection.count));
    find_other_days(&detection);
    TRY(find_total_steps(&detection));
    for (enum history_cost cost = 0; cost < HISTORY_COSTS; cost++)
        TRY(find_share_steps(&detection, history, wanted, cost));
    TRY(group_steps(&detection, changes));
    vec_sort(changes, compare_by_time);
    for (size_t i = 0; i < changes->count; i++) {
        struct history_change *change = &changes->items[i];
        change->windows[EARLIER] =
            window_within(i ? change[-1].at : 0, change->at, detection.count, EARLIER);
        change->windows[LATER] =
            window_within(change->at, i + 1 < changes->count ? change[1].at : detection.count,
                          detection.count, LATER);
        TRY(explain_change(history, bins, wanted, change));
    }
    /* While a service is nearly idle, any small job is a large share of it. */
    size_t kept = 0;
    vec_each (change, changes)
        if (change->size >= MIN_CHANGE_SHARE * detection.mean_total / 2)
            changes->items[kept++] = *change;
        else
            vec_free(&change->functions);
    changes->count = kept;
    return NULL;
}

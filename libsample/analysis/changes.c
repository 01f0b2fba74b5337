#include "changes.h"

#include "totals.h"

#include <math.h>

/* `series` has one entry for each key, and then the total's. */
static sp_error *add_runs(const struct compared_profile *entry, const uint32_t *keys,
                          size_t key_count, bool inclusive, struct series *series)
{
    const struct stacks *stacks = &entry->stacks;
    SCOPED_MEMORY id_vec latest = {0}; /* each run's samples form a list */
    SCOPED_MEMORY id_vec earlier = {0};
    SCOPED_MEMORY struct total *totals = NULL;
    TRY(ids_reset(&latest, entry->runs.counts.count));
    TRY(ids_reset(&earlier, stacks->sample_count));
    TRY(allocate(totals, key_count + 1));
    for (size_t i = stacks->sample_count; i-- > 0;) {
        uint32_t *head =
            &latest.items[entry->runs.of_labels.items[stacks_sample(stacks, i).labels]];
        earlier.items[i] = *head;
        *head = (uint32_t)i;
    }
    for (size_t run = 0; run < latest.count; run++) {
        double runs = (double)entry->runs.counts.items[run], scale = entry->scale, sum = 0,
               variance = 0;
        for (uint32_t i = latest.items[run]; i != SP_NONE; i = earlier.items[i])
            totals_add_sample(stacks, i, keys, totals);
        for (size_t key = 0; key <= key_count; key++) {
            struct total *total = &totals[key];
            if (!total->last_sample)
                continue;
            sum += (double)total->self;
            variance += total->self_variance;
            if (key < key_count)
                series_add(&series[key],
                           scale * (double)(inclusive ? total->inclusive : total->self), runs,
                           scale * scale *
                               (inclusive ? total->inclusive_variance : total->self_variance));
            *total = (struct total){0};
        }
        series_add(&series[key_count], scale * sum, runs, scale * scale * variance);
    }
    return NULL;
}

sp_error *changes_by_key(const struct comparison *comparison, struct frame_keys keys,
                         bool inclusive, change_vec *changes)
{
    SCOPED_MEMORY struct series *series = NULL;
    SCOPED_MEMORY id_vec of_frame = {0};
    size_t count = keys.count + 1;
    TRY(allocate(series, 2 * count));
    each_profile (entry, comparison) {
        of_frame.count = 0;
        TRY(keys.fill(keys.context, side, entry, &of_frame));
        TRY(add_runs(entry, of_frame.items, keys.count, inclusive, series + (size_t)side * count));
    }
    TRY(vec_extend_to(changes, count));
    return judge_changes(
        (const struct series *[]){series, series + count},
        (struct side_shape[]){comparison->sides[BASE].shape, comparison->sides[NEW].shape}, count,
        changes->items);
}

static int compare_changes(const void *left, const void *right, void *context)
{
    const struct change *changes = context, *a = &changes[*(const uint32_t *)left],
                        *b = &changes[*(const uint32_t *)right];
    int order = 4 * COMPARE(a->verdict == VERDICT_NOISE, b->verdict == VERDICT_NOISE) +
                2 * COMPARE(fabs(b->new - b->base), fabs(a->new - a->base)) +
                COMPARE(b->new, a->new);
    return order ? order : COMPARE(a, b);
}

static sp_error *fill_functions(const void *context, int side, const struct compared_profile *entry,
                                id_vec *keys)
{
    (void)context, (void)side;
    return vec_append(keys, entry->functions.items, entry->functions.count);
}

sp_error *changes_by_function(const struct comparison *comparison, bool inclusive,
                              struct function_changes *result)
{
    struct frame_keys keys = {.count = comparison->functions.count, .fill = fill_functions};
    TRY(changes_by_key(comparison, keys, inclusive, &result->changes));
    for (uint32_t i = 0; i + 1 < result->changes.count; i++) {
        const struct change *change = &result->changes.items[i];
        if (change->base != 0 || change->new != 0)
            TRY(vec_push(&result->order, i));
        result->real_count += change->verdict != VERDICT_NOISE;
    }
    vec_sort_with(&result->order, compare_changes, result->changes.items);
    return NULL;
}

void function_changes_free(struct function_changes *result)
{
    vec_free(&result->changes);
    vec_free(&result->order);
}

double largest_hidden_change(const struct function_changes *result, uint32_t *function)
{
    double largest = 0;
    *function = SP_NONE;
    for (size_t i = result->real_count; i < result->order.count; i++) {
        const struct change *change = &result->changes.items[result->order.items[i]];
        double bound = fmax(fabs(change->low), fabs(change->high));
        *function = bound > largest ? result->order.items[i] : *function;
        largest = fmax(largest, bound);
    }
    return largest;
}

/* Turns a sample's frames into its functions from the root to `function`; none if it is not there.
 */
static void path_to(const struct compared_profile *entry, uint32_t function, bool inclusive,
                    id_vec *frames)
{
    for (size_t i = 0; i < (frames->count + 1) / 2; i++) {
        uint32_t inner = entry->functions.items[frames->items[i]];
        frames->items[i] = entry->functions.items[frames->items[frames->count - 1 - i]];
        frames->items[frames->count - 1 - i] = inner;
    }
    size_t end = inclusive ? 0 : frames->count - 1;
    while (end < frames->count && frames->items[end] != function)
        end++;
    frames->count = end < frames->count ? end + 1 : 0;
}

sp_error *comparison_grown_path(const struct comparison *comparison, uint32_t function,
                                bool inclusive, id_vec *path, double *growth)
{
    SCOPED(interner_free) struct interner paths = {0};
    SCOPED_VEC(double) growths = {0};
    each_profile (entry, comparison)
        for (size_t i = 0; i < entry->stacks.sample_count; i++) {
            sp_sample sample = stacks_sample(&entry->stacks, i);
            TRY(stacks_expand(&entry->stacks, &sample, path));
            path_to(entry, function, inclusive, path);
            uint32_t id;
            if (!path->count)
                continue;
            TRY(intern(&paths, path->items, path->count * sizeof id, &id));
            TRY(vec_extend_to(&growths, id + 1));
            growths.items[id] += (side == BASE ? -1 : 1) * entry->scale *
                                 (double)sample.values[entry->stacks.metric] /
                                 comparison->sides[side].shape.runs;
        }
    size_t best = 0;
    for (size_t i = 1; i < growths.count; i++)
        best = growths.items[i] > growths.items[best] ? i : best;
    path->count = 0;
    *growth = growths.count ? growths.items[best] : 0;
    return growths.count ? vec_append(path, interned(&paths, best),
                                      paths.keys.items[best].size / sizeof *path->items)
                         : NULL;
}

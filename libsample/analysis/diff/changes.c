#include "changes.h"

#include "libsample/analysis/report/totals.h"

#include <math.h>

/* One side's series, by cost kind and key; NULL for a kind that is not needed. */
struct keyed_series {
    struct series *of[COST_KINDS];
    size_t count;
};

/* Adds one run's totals to the series, and resets them for the next run. */
static void add_totals(struct accumulator *accumulator, double scale, double runs,
                       const struct design *design, const struct keyed_series *series)
{
    for (size_t key = 0; key < series->count; key++) {
        struct total total;
        if (!accumulator_take(accumulator, key, &total))
            continue;
        if (series->of[COST_SELF])
            series_add(&series->of[COST_SELF][key], design, scale * (double)total.self, runs,
                       scale * scale * total.self_variance);
        series_add(&series->of[COST_INCLUSIVE][key], design, scale * (double)total.inclusive, runs,
                   scale * scale * total.inclusive_variance);
    }
}

static sp_error *add_runs(const struct comparison *comparison, int side,
                          const struct compared_profile *entry, const uint32_t *keys,
                          const struct keyed_series *series)
{
    const struct stacks *stacks = &entry->stacks;
    SCOPED_MEMORY id_vec heads = {0}; /* heads and links of a list of samples per run */
    SCOPED_MEMORY id_vec links = {0};
    SCOPED(accumulator_free) struct accumulator accumulator = {0};
    TRY(ids_reset(&heads, entry->runs.counts.count));
    TRY(ids_reset(&links, stacks->sample_count));
    TRY(accumulator_start(&accumulator, stacks, keys, series->count + 1));
    for (size_t i = stacks->sample_count; i-- > 0;) {
        uint32_t *head = &heads.items[entry->runs.of_labels.items[stacks_sample(stacks, i).labels]];
        links.items[i] = *head;
        *head = (uint32_t)i;
    }
    for (size_t run = 0; run < heads.count; run++) {
        if (is_outlier_run(comparison, side, entry, run))
            continue;
        for (uint32_t i = heads.items[run]; i != SP_NONE; i = links.items[i])
            accumulator_add(&accumulator, i);
        add_totals(&accumulator, entry->scale, (double)entry->runs.counts.items[run],
                   &comparison->design, series);
    }
    return NULL;
}

sp_error *changes_by_key(const struct comparison *comparison, struct frame_keys keys,
                         change_vec *self, change_vec *inclusive)
{
    SCOPED_MEMORY struct series *all = NULL;
    SCOPED_MEMORY id_vec of_frame = {0};
    size_t count = keys.count;
    TRY(allocate(all, (self ? 4 : 2) * count));
    const struct keyed_series series[] = {
        [BASE] = {{self ? all + 2 * count : NULL, all}, count},
        [NEW] = {{self ? all + 3 * count : NULL, all + count}, count},
    };
    each_profile (entry, comparison) {
        of_frame.count = 0;
        if (keys.fill)
            TRY(keys.fill(keys.context, side, entry, &of_frame));
        TRY(add_runs(comparison, side, entry, keys.fill ? of_frame.items : entry->functions.items,
                     &series[side]));
    }
    for (int kind = self ? COST_SELF : COST_INCLUSIVE; kind < COST_KINDS; kind++) {
        change_vec *changes = kind == COST_SELF ? self : inclusive;
        TRY(vec_extend_to(changes, count));
        for (size_t family = 0, first = 0, end; first < count; family++, first = end) {
            end = keys.family_ends.count ? keys.family_ends.items[family] : count;
            TRY(test_family(series[BASE].of[kind] + first, series[NEW].of[kind] + first,
                            end - first, &comparison->design, changes->items + first));
        }
    }
    return NULL;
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

sp_error *changes_by_function(const struct comparison *comparison, enum cost_kind shown,
                              struct function_changes *result)
{
    struct frame_keys keys = {.count = comparison->functions.count};
    result->shown = shown;
    TRY(changes_by_key(comparison, keys, &result->of[COST_SELF], &result->of[COST_INCLUSIVE]));
    for (uint32_t i = 0; i < keys.count; i++) {
        const struct change *change = shown_change(result, i);
        if (change->base != 0 || change->new != 0)
            TRY(vec_push(&result->order, i));
        result->significant_count += change->verdict != VERDICT_NOISE;
    }
    vec_sort_with(&result->order, compare_changes, result->of[shown].items);
    return moves_find(comparison, result->of, result->moved);
}

void function_changes_free(struct function_changes *result)
{
    for (int kind = 0; kind < COST_KINDS; kind++) {
        vec_free(&result->of[kind]);
        vec_free(&result->moved[kind]);
    }
    vec_free(&result->order);
}

static double undetected_change(const struct change *change)
{
    return change->verdict == VERDICT_NOISE ? fmax(-change->low, change->high) : 0;
}

double largest_undetected_change(const struct comparison *comparison,
                                 const struct function_changes *result)
{
    double largest = undetected_change(total_change(comparison));
    for (enum cost_kind kind = result->shown; kind < COST_KINDS; kind++)
        vec_each (change, &result->of[kind])
            largest = fmax(largest, undetected_change(change));
    return largest;
}

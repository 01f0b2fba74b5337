#include "growth.h"

#include "libsample/analysis/select/ownership.h"
#include "libsample/analysis/select/time_range.h"

#include "libsample/profile/conventions.h"

struct step {
    int64_t time_us;
    double bytes;
    uint32_t row;
};

struct replay {
    const struct stacks *stacks;
    VEC(struct step) steps;
    VEC(double) first_sizes; /* by row: what an earlier interval left in use */
    id_vec key_of_row;
};

static void replay_free(struct replay *replay)
{
    vec_free(&replay->steps);
    vec_free(&replay->first_sizes);
    vec_free(&replay->key_of_row);
}

void growth_free(struct growth *growth)
{
    activity_free(&growth->activity);
    vec_free(&growth->sizes);
}

/* Within a microsecond, a block that is resized is freed first. */
static int compare_steps(const void *left, const void *right)
{
    const struct step *a = left, *b = right;
    return 4 * COMPARE(a->time_us, b->time_us) + 2 * COMPARE(a->bytes, b->bytes) +
           COMPARE(a->row, b->row);
}

/* Gives each of the profile's samples the step that all its moments make together. */
static sp_error *sum_samples(struct replay *replay, struct step *sums)
{
    const struct stacks *stacks = replay->stacks;
    const sp_profile *profile = stacks->profile;
    SCOPED_OWNERSHIP ownership = {0};
    SCOPED_MEMORY id_vec frames = {0};
    size_t allocated_in, released_in, in_use_in;
    TRY(sp_profile_find_metric(profile, METRIC_ALLOC_SPACE, &allocated_in));
    TRY(sp_profile_find_metric(profile, METRIC_RELEASED_SPACE, &released_in));
    TRY(sp_profile_find_metric(profile, METRIC_INUSE_SPACE, &in_use_in));
    TRY(ownership_of(profile, &ownership));
    TRY(vec_extend_to(&replay->first_sizes, stacks->rows.count));
    for (size_t i = 0; i < sp_profile_sample_count(profile); i++) {
        sp_sample sample = sp_profile_sample(profile, i);
        uint32_t index = selected_index(&stacks->selection, i);
        if (index == NO_ID)
            continue;
        sp_sample shown = stacks_sample(stacks, index);
        TRY(stacks_expand(stacks, &shown, &frames));
        sums[i].row = stacks->frames.items[telling_frame(&ownership, stacks, &frames)].row;
        sums[i].bytes = (double)sample.values[allocated_in] - (double)sample.values[released_in];
        /* What a process leaves at its end counts as in use, too. */
        if (!label_find(profile, sample.labels, LABEL_RELEASED).key)
            replay->first_sizes.items[sums[i].row] +=
                (double)sample.values[in_use_in] - sums[i].bytes;
    }
    return NULL;
}

static sp_error *list_steps(struct replay *replay, struct warnings *warnings, int64_t *end_us)
{
    const sp_profile *profile = replay->stacks->profile;
    SCOPED_MEMORY moment_vec moments = {0};
    SCOPED_VEC(struct step) sums = {0};
    SCOPED_VEC(double) weights = {0};
    TRY(list_moments_of_all_runs(profile, warnings, &moments));
    TRY(vec_extend_to(&sums, sp_profile_sample_count(profile)));
    TRY(vec_extend_to(&weights, sums.count));
    TRY(sum_samples(replay, sums.items));
    vec_each (moment, &moments)
        weights.items[moment->sample] += (double)moment->weight;
    vec_each (moment, &moments) {
        struct step step = sums.items[moment->sample];
        if (moment->start_us == SP_NO_TIME || !moment->weight)
            continue;
        step.time_us = moment->start_us + moment->duration_us / 2;
        step.bytes *= (double)moment->weight / weights.items[moment->sample];
        *end_us = MAX(*end_us, moment->start_us + moment->duration_us + 1);
        if (step.bytes != 0)
            TRY(vec_push(&replay->steps, step));
    }
    vec_sort(&replay->steps, compare_steps);
    return NULL;
}

static int compare_entries(const void *left, const void *right)
{
    const struct legend_entry *a = left, *b = right;
    return 2 * COMPARE(b->value, a->value) + COMPARE(a->row, b->row);
}

static sp_error *choose_keys(struct replay *replay, struct time_range range,
                             struct activity *activity)
{
    SCOPED_VEC(double) sizes = {0};
    __typeof__(&activity->legend) legend = &activity->legend;
    TRY(vec_append(&sizes, replay->first_sizes.items, replay->first_sizes.count));
    for (uint32_t row = 0; row < sizes.count; row++)
        TRY(vec_push(legend, (struct legend_entry){row, .value = sizes.items[row]}));
    vec_each (step, &replay->steps) {
        double size = sizes.items[step->row] += step->bytes,
               *most = &legend->items[step->row].value;
        if (step->time_us < range.to_us)
            *most = step->time_us < range.from_us ? size : fmax(*most, size);
    }
    vec_sort(legend, compare_entries);
    legend->count = MIN(legend->count, (size_t)GROWTH_KEYS - 1);
    while (legend->count && vec_last(legend)->value < 1)
        legend->count--;
    TRY(ids_reset(&replay->key_of_row, sizes.count));
    for (uint32_t key = 0; key < legend->count; key++)
        replay->key_of_row.items[legend->items[key].row] = key;
    vec_each (key, &replay->key_of_row)
        *key = MIN(*key, (uint32_t)GROWTH_KEYS - 1);
    return NULL;
}

static void fill_cells(const struct replay *replay, struct growth *growth)
{
    const struct activity *activity = &growth->activity;
    double sizes[GROWTH_KEYS] = {0}, total = 0;
    size_t done = 0;
    for (size_t row = 0; row < replay->first_sizes.count; row++) {
        sizes[replay->key_of_row.items[row]] += replay->first_sizes.items[row];
        total += replay->first_sizes.items[row];
    }
    for (size_t cell = 0; cell < activity->width; cell++) {
        double start = (double)activity->start_us + (double)cell * activity->cell_us,
               most = -INFINITY;
        for (bool is_over = false; !is_over;) {
            const struct step *step =
                done < replay->steps.count ? &replay->steps.items[done] : NULL;
            if ((!step || (double)step->time_us >= start) && total > most) {
                memcpy(growth->sizes.items + cell * GROWTH_KEYS, sizes, sizeof sizes);
                most = total;
            }
            is_over = !step || (double)step->time_us >= start + activity->cell_us;
            if (is_over)
                continue;
            sizes[replay->key_of_row.items[step->row]] += step->bytes;
            total += step->bytes;
            done++;
        }
        growth->greatest = fmax(growth->greatest, most);
    }
}

sp_error *growth_query(const struct stacks *stacks, struct time_range range, size_t width,
                       struct warnings *warnings, struct growth *growth)
{
    SCOPED(replay_free) struct replay replay = {.stacks = stacks};
    int64_t end_us = 0;
    TRY(list_steps(&replay, warnings, &end_us));
    TRY(choose_keys(&replay, range, &growth->activity));
    TRY(vec_extend_to(&growth->sizes, width * GROWTH_KEYS));
    growth->activity.width = width;
    growth->activity.start_us = range.from_us;
    growth->activity.cell_us =
        (double)MAX(MIN(end_us, range.to_us) - range.from_us, 1) / (double)width;
    fill_cells(&replay, growth);
    return NULL;
}

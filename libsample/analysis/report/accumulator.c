#include "accumulator.h"

sp_error *accumulator_start(struct accumulator *accumulator, const struct stacks *stacks,
                            const uint32_t *keys, size_t key_count)
{
    const uint32_t *first = stacks->first_frame.items;
    accumulator->stacks = stacks;
    accumulator->keys = keys;
    TRY(vec_extend_to(&accumulator->only_key, stacks->first_frame.count - 1));
    for (size_t id = 0; id < accumulator->only_key.count; id++)
        accumulator->only_key.items[id] = first[id + 1] - first[id] == 1 ? keys[first[id]] : NO_ID;
    TRY(ids_reset(&accumulator->last_sample, key_count));
    TRY(vec_extend_to(&accumulator->self, key_count));
    return vec_extend_to(&accumulator->inclusive, key_count);
}

static inline void add_to(struct running_sum *sum, struct running_sum part)
{
    sum->value += part.value;
    sum->variance += part.variance;
}

static inline void count_once(struct accumulator *accumulator, uint32_t key, uint32_t sample,
                              struct running_sum part)
{
    if (accumulator->last_sample.items[key] == sample)
        return;
    accumulator->last_sample.items[key] = sample;
    add_to(&accumulator->inclusive.items[key], part);
}

void accumulator_add(struct accumulator *accumulator, uint32_t sample)
{
    const struct stacks *stacks = accumulator->stacks;
    const uint32_t *first = stacks->first_frame.items;
    sp_sample selected = stacks_sample(stacks, sample);
    if (!selected.values[stacks->metric])
        return;
    struct running_sum part = {selected.values[stacks->metric], stacks_variance(stacks, &selected)};
    add_to(&accumulator->self.items[accumulator->keys[first[selected.stack[0]]]], part);
    for (size_t i = 0; i < selected.depth; i++) {
        sp_location_id location = selected.stack[i];
        if (accumulator->only_key.items[location] != NO_ID)
            count_once(accumulator, accumulator->only_key.items[location], sample, part);
        else
            for (uint32_t frame = first[location]; frame < first[location + 1]; frame++)
                count_once(accumulator, accumulator->keys[frame], sample, part);
    }
}

bool accumulator_take(struct accumulator *accumulator, size_t key, struct total *total)
{
    *total = (struct total){0};
    if (accumulator->last_sample.items[key] == NO_ID)
        return false;
    struct running_sum *self = &accumulator->self.items[key],
                       *inclusive = &accumulator->inclusive.items[key];
    *total = (struct total){self->value, self->variance, inclusive->value, inclusive->variance};
    *self = *inclusive = (struct running_sum){0};
    accumulator->last_sample.items[key] = NO_ID;
    return true;
}

void accumulator_free(struct accumulator *accumulator)
{
    vec_free(&accumulator->only_key);
    vec_free(&accumulator->last_sample);
    vec_free(&accumulator->self);
    vec_free(&accumulator->inclusive);
}

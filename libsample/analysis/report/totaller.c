#include "totaller.h"

sp_error *totaller_start(struct totaller *totaller, const struct stacks *stacks,
                         const uint32_t *keys, size_t key_count)
{
    const uint32_t *first = stacks->first_frame.items;
    totaller->stacks = stacks;
    totaller->keys = keys;
    TRY(vec_extend_to(&totaller->only_key, stacks->first_frame.count - 1));
    for (size_t id = 0; id < totaller->only_key.count; id++)
        totaller->only_key.items[id] = first[id + 1] - first[id] == 1 ? keys[first[id]] : NO_ID;
    TRY(ids_reset(&totaller->last_sample, key_count));
    TRY(vec_extend_to(&totaller->self, key_count));
    return vec_extend_to(&totaller->inclusive, key_count);
}

static inline void add_to(struct running_sum *sum, struct running_sum part)
{
    sum->value += part.value;
    sum->variance += part.variance;
}

static inline void count_once(struct totaller *totaller, uint32_t key, uint32_t sample,
                              struct running_sum part)
{
    if (totaller->last_sample.items[key] == sample)
        return;
    totaller->last_sample.items[key] = sample;
    add_to(&totaller->inclusive.items[key], part);
}

void totaller_add(struct totaller *totaller, uint32_t sample)
{
    const struct stacks *stacks = totaller->stacks;
    const uint32_t *first = stacks->first_frame.items;
    sp_sample selected = stacks_sample(stacks, sample);
    if (!selected.values[stacks->metric])
        return;
    struct running_sum part = {selected.values[stacks->metric], stacks_variance(stacks, &selected)};
    add_to(&totaller->self.items[totaller->keys[first[selected.stack[0]]]], part);
    for (size_t i = 0; i < selected.depth; i++) {
        sp_location_id location = selected.stack[i];
        if (totaller->only_key.items[location] != NO_ID)
            count_once(totaller, totaller->only_key.items[location], sample, part);
        else
            for (uint32_t frame = first[location]; frame < first[location + 1]; frame++)
                count_once(totaller, totaller->keys[frame], sample, part);
    }
}

bool totaller_take(struct totaller *totaller, size_t key, struct total *total)
{
    *total = (struct total){0};
    if (totaller->last_sample.items[key] == NO_ID)
        return false;
    struct running_sum *self = &totaller->self.items[key],
                       *inclusive = &totaller->inclusive.items[key];
    *total = (struct total){self->value, self->variance, inclusive->value, inclusive->variance};
    *self = *inclusive = (struct running_sum){0};
    totaller->last_sample.items[key] = NO_ID;
    return true;
}

void totaller_free(struct totaller *totaller)
{
    vec_free(&totaller->only_key);
    vec_free(&totaller->last_sample);
    vec_free(&totaller->self);
    vec_free(&totaller->inclusive);
}

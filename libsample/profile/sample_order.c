/*
 * Stacks have many callers in common, which qsort would compare anew each time. This merge sort
 * remembers how many each shares with the one before it, and so compares most of them once.
 */
#include "sample_order.h"

struct item {
    uint32_t sample;
    uint32_t shared; /* frames, with the item before it in its sorted run */
};

/* `shared` is what they are known to have in common, and becomes all that they have. */
static bool comes_first(const struct sample_entry *a, const struct sample_entry *b,
                        uint32_t *shared)
{
    for (uint32_t depth = MIN(a->depth, b->depth); *shared < depth; ++*shared) {
        sp_location_id ours = a->stack[a->depth - 1 - *shared],
                       theirs = b->stack[b->depth - 1 - *shared];
        if (ours != theirs)
            return ours < theirs;
    }
    return a->depth != b->depth ? a->depth < b->depth : a->labels <= b->labels;
}

/* The `shared` of each run's next item is kept relative to the last one that was put out. */
static void merge_runs(const struct sample_entry *samples, struct item *left, struct item *right,
                       const struct item *end, struct item *out)
{
    const struct item *middle = right;
    while (left < middle && right < end) {
        bool takes_left = left->shared > right->shared;
        if (left->shared == right->shared) {
            uint32_t shared = left->shared;
            takes_left = comes_first(&samples[left->sample], &samples[right->sample], &shared);
            (takes_left ? right : left)->shared = shared;
        }
        *out++ = takes_left ? *left++ : *right++;
    }
    while (left < middle)
        *out++ = *left++;
    while (right < end)
        *out++ = *right++;
}

static void sort_items(const struct sample_entry *samples, struct item *items, size_t count,
                       struct item *spare)
{
    if (count < 2)
        return;
    size_t half = count / 2;
    sort_items(samples, items, half, spare);
    sort_items(samples, items + half, count - half, spare);
    merge_runs(samples, items, items + half, items + count, spare);
    memcpy(items, spare, count * sizeof *items);
}

sp_error *order_samples(const sp_profile *profile, id_vec *order)
{
    size_t count = profile->samples.count;
    SCOPED_VEC(struct item) items = {0}; /* and as many spare ones */
    TRY(vec_extend_to(&items, 2 * count));
    TRY(ids_reset(order, count));
    for (uint32_t i = 0; i < count; i++)
        items.items[i].sample = i;
    sort_items(profile->samples.items, items.items, count, items.items + count);
    for (size_t i = 0; i < count; i++)
        order->items[i] = items.items[i].sample;
    return NULL;
}

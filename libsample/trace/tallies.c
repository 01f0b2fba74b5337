#include "tallies.h"

void tallies_free(struct tallies *tallies)
{
    interner_free(&tallies->keys);
    vec_free(&tallies->sums);
    vec_free(&tallies->changed);
}

sp_error *tallies_add(struct tallies *tallies, const struct entry *entry)
{
    uint32_t id;
    TRY(intern(&tallies->keys, &entry->key, sizeof entry->key, &id));
    TRY(vec_extend_to(&tallies->sums, id + 1));
    struct tally *tally = &tallies->sums.items[id];
    if (!tally->is_changed)
        TRY(vec_push(&tallies->changed, id));
    tally->is_changed = true;
    TRY(add_checked(&tallies->samples, entry->count));
    tally->count += entry->count;
    return add_checked(&tally->weight, entry->weight);
}

sp_error *tallies_rewind(struct tallies *tallies)
{
    TRY(vec_extend_to(&tallies->changed, tallies->sums.count));
    for (uint32_t id = 0; id < tallies->sums.count; id++) {
        struct tally *tally = &tallies->sums.items[id];
        *tally = (struct tally){tally->count, tally->weight, .is_changed = true};
        tallies->changed.items[id] = id;
    }
    return NULL;
}

struct entry tallies_take(struct tallies *tallies, uint32_t id)
{
    struct tally *tally = &tallies->sums.items[id];
    struct entry change = {*(const struct tally_key *)interned(&tallies->keys, id),
                           tally->count - tally->written_count,
                           tally->weight - tally->written_weight};
    *tally = (struct tally){tally->count, tally->weight, tally->count, tally->weight, false};
    return change;
}

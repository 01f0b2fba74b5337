#include "aggregates.h"

void tallies_free(struct tallies *tallies)
{
    interner_free(&tallies->keys);
    vec_free(&tallies->sums);
    vec_free(&tallies->changed);
    vec_free(&tallies->log.moments);
    vec_free(&tallies->is_time);
}

void tallies_clear(struct tallies *tallies)
{
    struct tallies empty = {.is_time = tallies->is_time};
    tallies->is_time.items = NULL;
    tallies_free(tallies);
    *tallies = empty;
}

static bool is_time(const struct tallies *tallies, uint32_t metric)
{
    return metric < tallies->is_time.count && tallies->is_time.items[metric];
}

static sp_error *add_moment(struct tallies *tallies, uint32_t id, const struct entry *entry)
{
    bool has_length = is_time(tallies, entry->key.metric);
    int64_t end = MIN(entry->ended_at / NS_PER_US, LATEST_MOMENT_US),
            length = has_length ? MIN(entry->weight / NS_PER_US, end) : 0;
    int64_t weight = MAX(has_length ? length : entry->weight, 1);
    length = entry->length ? MIN(entry->length / NS_PER_US, end) : length;
    return moment_log_add(&tallies->log, (sp_moment){id, end - length, length, weight});
}

int64_t tallies_untimed(const struct tallies *tallies, uint32_t id)
{
    const struct aggregate_key *key = interned(&tallies->keys, id);
    return tallies->sums.items[id].untimed / (is_time(tallies, key->metric) ? NS_PER_US : 1);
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
    TRY(add_checked(&tally->weight, entry->weight));
    tally->untimed += entry->ended_at > 0 ? 0 : entry->weight;
    return entry->ended_at > 0 && entry->weight >= 0 ? add_moment(tallies, id, entry) : NULL;
}

sp_error *tallies_rewind(struct tallies *tallies)
{
    TRY(vec_extend_to(&tallies->changed, tallies->sums.count));
    for (uint32_t id = 0; id < tallies->sums.count; id++) {
        struct tally *tally = &tallies->sums.items[id];
        *tally = (struct tally){tally->count, tally->weight, .untimed = tally->untimed,
                                .is_changed = true};
        tallies->changed.items[id] = id;
    }
    tallies->log.taken = 0;
    return NULL;
}

struct entry tallies_take(struct tallies *tallies, uint32_t id)
{
    struct tally *tally = &tallies->sums.items[id];
    struct entry change = {*(const struct aggregate_key *)interned(&tallies->keys, id),
                           tally->count - tally->written_count,
                           .weight = tally->weight - tally->written_weight};
    *tally = (struct tally){tally->count,  tally->weight,  tally->count,
                            tally->weight, tally->untimed, false};
    return change;
}

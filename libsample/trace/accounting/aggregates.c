#include "aggregates.h"

#include <math.h>

/* Nearly all calls have ended by the time that this many entries are held back. */
enum { MAX_HELD_BACK = 4096 };

void aggregates_free(struct aggregates *aggregates)
{
    interner_free(&aggregates->keys);
    vec_free(&aggregates->sums);
    vec_free(&aggregates->changed);
    vec_free(&aggregates->log.moments);
    vec_free(&aggregates->is_time);
    vec_free(&aggregates->call_tags.classes);
    vec_free(&aggregates->in_calls);
}

void aggregates_clear(struct aggregates *aggregates)
{
    struct aggregates empty = {.is_time = aggregates->is_time};
    aggregates->is_time.items = NULL;
    aggregates_free(aggregates);
    *aggregates = empty;
}

bool aggregates_is_time(const struct aggregates *aggregates, uint32_t metric)
{
    return metric < aggregates->is_time.count && aggregates->is_time.items[metric];
}

static sp_error *add_moment(struct aggregates *aggregates, uint32_t id, const struct entry *entry)
{
    bool has_length = aggregates_is_time(aggregates, entry->key.metric);
    int64_t end = MIN(entry->ended_at / NS_PER_US, MAX_MOMENT_US),
            length = has_length ? MIN(entry->weight / NS_PER_US, end) : 0;
    int64_t weight = MAX(has_length ? length : entry->weight, 1);
    length = entry->length ? MIN(entry->length / NS_PER_US, end) : length;
    return moment_log_add(&aggregates->log, (sp_moment){id, end - length, length, weight});
}

int64_t aggregates_untimed(const struct aggregates *aggregates, uint32_t id)
{
    const struct aggregate_key *key = interned(&aggregates->keys, id);
    return aggregates->sums.items[id].untimed /
           (aggregates_is_time(aggregates, key->metric) ? NS_PER_US : 1);
}

static sp_error *add_entry(struct aggregates *aggregates, const struct entry *entry)
{
    uint32_t id;
    TRY(intern(&aggregates->keys, &entry->key, sizeof entry->key, &id));
    TRY(vec_extend_to(&aggregates->sums, id + 1));
    struct aggregate *aggregate = &aggregates->sums.items[id];
    if (!aggregate->is_changed)
        TRY(vec_push(&aggregates->changed, id));
    aggregate->is_changed = true;
    TRY(add_checked(&aggregates->samples, entry->count));
    aggregate->count += entry->count;
    aggregate->waits += entry->waits;
    TRY(add_checked(&aggregate->weight, entry->weight));
    aggregate->untimed += entry->ended_at > 0 ? 0 : entry->weight;
    return entry->ended_at > 0 && entry->weight >= 0 ? add_moment(aggregates, id, entry) : NULL;
}

sp_error *aggregates_flush(struct aggregates *aggregates)
{
    vec_each (entry, &aggregates->in_calls) {
        entry->key.call_tag = call_tags_resolve(&aggregates->call_tags, entry->key.call_tag);
        TRY(add_entry(aggregates, entry));
    }
    aggregates->in_calls.count = 0;
    return NULL;
}

sp_error *aggregates_add(struct aggregates *aggregates, const struct entry *entry)
{
    if (entry->key.call_tag < FIRST_CALL_TAG)
        return add_entry(aggregates, entry);
    TRY(vec_push(&aggregates->in_calls, *entry));
    return aggregates->in_calls.count < MAX_HELD_BACK ? NULL : aggregates_flush(aggregates);
}

sp_error *aggregates_rewind(struct aggregates *aggregates)
{
    TRY(vec_extend_to(&aggregates->changed, aggregates->sums.count));
    for (uint32_t id = 0; id < aggregates->sums.count; id++) {
        struct aggregate *aggregate = &aggregates->sums.items[id];
        *aggregate =
            (struct aggregate){aggregate->count, aggregate->weight, .waits = aggregate->waits,
                               .untimed = aggregate->untimed, .is_changed = true};
        aggregates->changed.items[id] = id;
    }
    aggregates->log.consumed = 0;
    return NULL;
}

struct entry aggregates_take(struct aggregates *aggregates, uint32_t id)
{
    struct aggregate *aggregate = &aggregates->sums.items[id];
    struct entry change = {*(const struct aggregate_key *)interned(&aggregates->keys, id),
                           aggregate->count - aggregate->written_count,
                           .weight = aggregate->weight - aggregate->written_weight,
                           .waits = (double)(llround(aggregate->waits) - aggregate->written_waits)};
    aggregate->written_count = aggregate->count;
    aggregate->written_weight = aggregate->weight;
    aggregate->written_waits = llround(aggregate->waits);
    aggregate->is_changed = false;
    return change;
}

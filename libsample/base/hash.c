#include "hash.h"

#ifndef __clang_analyzer__
#define XXH_INLINE_ALL
#endif
#include <xxhash.h>

uint64_t hash_bytes(const void *data, size_t size, uint64_t seed)
{
    /* Seeding XXH3 itself derives a new secret for each long key, which is slow. */
    return XXH3_64bits(data, size) ^ hash_int(seed);
}

static void place(struct id_table *table, struct id_slot slot)
{
    size_t at = slot.hash & table->mask;
    while (table->slots[at].id_plus_one)
        at = (at + 1) & table->mask;
    table->slots[at] = slot;
}

/* At most half of the slots are used, which keeps linear probes short. */
sp_error *id_table_reserve(struct id_table *table, size_t count)
{
    if (table->slots && count <= table->mask / 2)
        return NULL;
    if (count >= UINT32_MAX / 2)
        return error_limit("more than 2^31 items of one kind");
    size_t size = 16;
    while ((size - 1) / 2 < count)
        size *= 2;
    struct id_table grown = {.mask = size - 1, .count = table->count};
    TRY(allocate(grown.slots, size));
    prefault(grown.slots, size * sizeof *grown.slots);
    for (size_t i = 0; table->slots && i <= table->mask; i++)
        if (table->slots[i].id_plus_one)
            place(&grown, table->slots[i]);
    free(table->slots);
    *table = grown;
    return NULL;
}

sp_error *id_table_insert(struct id_table *table, uint64_t hash, size_t id)
{
    TRY(id_table_reserve(table, table->count + 1));
    place(table, (struct id_slot){(uint32_t)hash, (uint32_t)id + 1});
    table->count++;
    return NULL;
}

void id_table_free(struct id_table *table)
{
    free(table->slots);
    *table = (struct id_table){0};
}

void id_table_warm(const struct id_table *table, size_t lookups)
{
    enum { SLOTS_PER_LINE = 64 / sizeof *table->slots };
    if (!table->slots || lookups < table->mask / SLOTS_PER_LINE / 2)
        return;
    for (size_t i = 0; i <= table->mask; i += SLOTS_PER_LINE)
        (void)*(volatile const uint32_t *)&table->slots[i].hash;
}

static uint32_t find_key(const struct interner *interner, const void *data, size_t size,
                         uint64_t hash)
{
    id_table_each_match (match, &interner->index, hash)
        if (interned_is(interner, match.id, data, size))
            return match.id;
    return NO_ID;
}

uint32_t interner_find(const struct interner *interner, const void *data, size_t size)
{
    return find_key(interner, data, size, XXH3_64bits(data, size));
}

sp_error *intern(struct interner *interner, const void *data, size_t size, uint32_t *id)
{
    uint64_t hash = XXH3_64bits(data, size);
    *id = find_key(interner, data, size, hash);
    if (*id != NO_ID)
        return NULL;
    const void *copy = arena_copy(&interner->arena, data, size);
    TRY(allocated(copy));
    TRY(vec_reserve(&interner->keys, interner->keys.count + 1));
    TRY(id_table_insert(&interner->index, hash, interner->keys.count));
    *id = (uint32_t)interner->keys.count;
    return vec_push(&interner->keys, (struct interned){copy, size});
}

sp_error *intern_copy(struct interner *interner, const char *text, const char **copy)
{
    uint32_t id;
    TRY(intern_string(interner, text, &id));
    *copy = interned(interner, id);
    return NULL;
}

void interner_free(struct interner *interner)
{
    vec_free(&interner->keys);
    id_table_free(&interner->index);
    arena_free(&interner->arena);
}

sp_error *int_map_put(struct int_map *map, uint64_t key, size_t value)
{
    id_table_each_match (match, &map->index, hash_int(key))
        if (map->entries.items[match.id].key == key) {
            map->entries.items[match.id].value = (uint32_t)value;
            return NULL;
        }
    TRY(vec_reserve(&map->entries, map->entries.count + 1));
    TRY(id_table_insert(&map->index, hash_int(key), map->entries.count));
    return vec_push(&map->entries, (struct int_entry){key, (uint32_t)value});
}

static size_t slot_of(const struct id_table *table, uint64_t hash, size_t id)
{
    size_t at = (uint32_t)hash & table->mask;
    while (table->slots[at].id_plus_one != id + 1)
        at = (at + 1) & table->mask;
    return at;
}

/* An empty slot ends a probe, so the rest of the cluster is reinserted. */
static void remove_slot(struct id_table *table, size_t at)
{
    table->slots[at] = (struct id_slot){0};
    table->count--;
    for (at = (at + 1) & table->mask; table->slots[at].id_plus_one; at = (at + 1) & table->mask) {
        struct id_slot moved = table->slots[at];
        table->slots[at] = (struct id_slot){0};
        place(table, moved);
    }
}

void int_map_remove(struct int_map *map, uint64_t key)
{
    id_table_each_match (match, &map->index, hash_int(key)) {
        if (map->entries.items[match.id].key != key)
            continue;
        remove_slot(&map->index, slot_of(&map->index, hash_int(key), match.id));
        struct int_entry last = map->entries.items[--map->entries.count];
        if (match.id < map->entries.count) {
            size_t slot = slot_of(&map->index, hash_int(last.key), map->entries.count);
            map->index.slots[slot].id_plus_one = match.id + 1;
            map->entries.items[match.id] = last;
        }
        return;
    }
}

void int_map_free(struct int_map *map)
{
    vec_free(&map->entries);
    id_table_free(&map->index);
}

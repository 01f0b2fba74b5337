/*
 * An open-addressing hash table, and two containers built on it. All zeros is empty for each.
 *
 *   id_table   indexes items that are stored in the caller's own array
 *   interner   numbers distinct byte strings from 0
 *   int_map    maps 64-bit keys to 32-bit ids
 */
#pragma once

#include "arena.h"
#include "vec.h"

uint64_t hash_bytes(const void *data, size_t size, uint64_t seed);

static inline uint64_t hash_int(uint64_t value)
{
    value = (value ^ (value >> 32)) * UINT64_C(0x9e3779b97f4a7c15);
    value = (value ^ (value >> 29)) * UINT64_C(0xbf58476d1ce4e5b9);
    return value ^ (value >> 32);
}

struct id_slot {
    uint32_t hash;
    uint32_t id_plus_one; /* 0 in a free slot */
};

struct id_table {
    struct id_slot *slots;
    size_t mask, count;
};

struct id_probe {
    const struct id_table *table;
    uint32_t hash;
    size_t slot;
    uint32_t id;
};

static inline bool id_probe_next(struct id_probe *probe)
{
    if (!probe->table->slots)
        return false;
    for (;;) {
        struct id_slot slot = probe->table->slots[probe->slot++ & probe->table->mask];
        if (!slot.id_plus_one)
            return false;
        if (slot.hash == probe->hash) {
            probe->id = slot.id_plus_one - 1;
            return true;
        }
    }
}

/* Visits each `match.id` that was inserted with this hash; the caller compares the items. */
#define id_table_each_match(match, table, hash)                                    \
    for (struct id_probe match = {(table), (uint32_t)(hash), (uint32_t)(hash), 0}; \
         id_probe_next(&match);)

MUST_USE sp_error *id_table_reserve(struct id_table *table, size_t count);
MUST_USE sp_error *id_table_insert(struct id_table *table, uint64_t hash, size_t id);
void id_table_free(struct id_table *table);
/* Call before many lookups: a sequential read fills the cache faster than random misses. */
void id_table_warm(const struct id_table *table, size_t lookups);

struct interned {
    const void *data; /* aligned to 8 bytes, followed by a NUL, and never moved */
    size_t size;
};

struct interner {
    VEC(struct interned) keys;
    struct id_table index;
    struct arena arena;
};

/* A new key's id is the count of keys before the call. */
MUST_USE sp_error *intern(struct interner *interner, const void *data, size_t size, uint32_t *id);
/* NO_ID if the key is absent. */
uint32_t interner_find(const struct interner *interner, const void *data, size_t size);
void interner_free(struct interner *interner);

MUST_USE static inline sp_error *intern_string(struct interner *interner, const char *text,
                                               uint32_t *id)
{
    return intern(interner, text ? text : "", text ? strlen(text) : 0, id);
}

/* The interner's own copy of a string: equal strings give equal pointers. */
MUST_USE sp_error *intern_copy(struct interner *interner, const char *text, const char **copy);

static inline const void *interned(const struct interner *interner, size_t id)
{
    return interner->keys.items[id].data;
}

static inline bool interned_is(const struct interner *interner, size_t id, const void *data,
                               size_t size)
{
    const struct interned *key = &interner->keys.items[id];
    return key->size == size && (!size || memcmp(key->data, data, size) == 0);
}

struct int_entry {
    uint64_t key;
    uint32_t value;
};

struct int_map {
    VEC(struct int_entry) entries;
    struct id_table index;
};

/* NO_ID if the key is absent. */
static inline uint32_t int_map_get(const struct int_map *map, uint64_t key)
{
    id_table_each_match (match, &map->index, hash_int(key))
        if (map->entries.items[match.id].key == key)
            return map->entries.items[match.id].value;
    return NO_ID;
}

MUST_USE sp_error *int_map_put(struct int_map *map, uint64_t key, size_t value);
/* Moves the last entry into the place of the removed one. */
void int_map_remove(struct int_map *map, uint64_t key);
void int_map_free(struct int_map *map);

static inline uint64_t id_pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

/*
 * A set of items indexed by an integer key, such as a thread id. Adding or removing an item may
 * move the others. All zeros is an empty set, and vec_each() iterates over it.
 */
#pragma once

#include "hash.h"

#define KEYED(type)              \
    struct {                     \
        __typeof__(type) *items; \
        size_t count, capacity;  \
        struct int_map index;    \
    }

/* NULL if the key is absent. */
#define keyed_find(set, key)                                  \
    ({                                                        \
        uint32_t find_at = int_map_get(&(set)->index, (key)); \
        find_at == NO_ID ? NULL : &(set)->items[find_at];     \
    })

/* The key must be absent. The item becomes vec_last(). */
#define keyed_add(set, key, ...)                                                             \
    ({                                                                                       \
        sp_error *add_error = vec_reserve(set, (set)->count + 1);                            \
        add_error = add_error ? add_error : int_map_put(&(set)->index, (key), (set)->count); \
        add_error ? add_error : vec_push(set, __VA_ARGS__);                                  \
    })

/* Points `item` at the key's item, adding the given one if the key is absent. */
#define keyed_find_or_add(set, key, item, ...)                   \
    (((item) = keyed_find(set, key)) ? NULL : ({                 \
        sp_error *find_error = keyed_add(set, key, __VA_ARGS__); \
        (item) = find_error ? NULL : vec_last(set);              \
        find_error;                                              \
    }))

#define keyed_remove(set, item)                                                       \
    keyed_remove_at((set)->items, &(set)->count, sizeof *(set)->items, &(set)->index, \
                    (size_t)((item) - (set)->items))

#define keyed_free(set) (int_map_free(&(set)->index), vec_free(set))

/* The index entries stay parallel to the items: both arrays fill a gap with their last element. */
static inline void keyed_remove_at(void *items, size_t *count, size_t item_size,
                                   struct int_map *index, size_t at)
{
    int_map_remove(index, index->entries.items[at].key);
    if (at == --*count)
        return;
    memcpy((char *)items + at * item_size, (char *)items + *count * item_size, item_size);
    index->entries.items[at].value = (uint32_t)at;
}

/* A typed growable array. All zeros is an empty one. The macros may evaluate `vec` repeatedly. */
#pragma once

#include "common.h"

#define VEC(type)                \
    struct {                     \
        __typeof__(type) *items; \
        size_t count, capacity;  \
    }
#define SCOPED_VEC(type) SCOPED_MEMORY VEC(type)

typedef VEC(uint32_t) id_vec;
typedef VEC(uint64_t) address_vec;
typedef VEC(const char *) string_vec;

sp_error *vec_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);
/* The index of the first item whose uint64_t at key_offset is greater than `key`. */
size_t upper_bound(const void *items, size_t count, size_t item_size, size_t key_offset,
                   uint64_t key);

#define vec_reserve(vec, wanted)                 \
    ((vec)->items && (wanted) <= (vec)->capacity \
         ? NULL                                  \
         : vec_grow(&(vec)->items, &(vec)->capacity, (wanted), sizeof *(vec)->items))

#define vec_push(vec, ...)                                         \
    ({                                                             \
        sp_error *push_error = vec_reserve(vec, (vec)->count + 1); \
        if (!push_error) {                                         \
            (vec)->items[(vec)->count] = (__VA_ARGS__);            \
            (vec)->count++;                                        \
        }                                                          \
        push_error;                                                \
    })

/* Grows to at least `wanted` items; new ones are zeroed. */
#define vec_extend_to(vec, wanted)                                        \
    ({                                                                    \
        size_t extend_count = (wanted);                                   \
        sp_error *extend_error = vec_reserve(vec, extend_count);          \
        if (!extend_error && extend_count > (vec)->count) {               \
            memset((vec)->items + (vec)->count, 0,                        \
                   (extend_count - (vec)->count) * sizeof *(vec)->items); \
            (vec)->count = extend_count;                                  \
        }                                                                 \
        extend_error;                                                     \
    })

#define vec_append(vec, source, source_count)                                                   \
    ({                                                                                          \
        size_t append_count = (source_count);                                                   \
        sp_error *append_error = vec_reserve(vec, (vec)->count + append_count);                 \
        if (!append_error && append_count) {                                                    \
            memcpy((vec)->items + (vec)->count, (source), append_count * sizeof *(vec)->items); \
            (vec)->count += append_count;                                                       \
        }                                                                                       \
        append_error;                                                                           \
    })

#define vec_last(vec) (&(vec)->items[(vec)->count - 1])

#define vec_each(item, vec)                              \
    for (__typeof__(*(vec)->items) *item = (vec)->items; \
         item && item < (vec)->items + (vec)->count; item++)

#define vec_sort(vec, compare) \
    ((vec)->count ? qsort((vec)->items, (vec)->count, sizeof *(vec)->items, compare) : (void)0)
#define vec_sort_with(vec, compare, context)                                                     \
    ((vec)->count                                                                                \
         ? qsort_r((vec)->items, (vec)->count, sizeof *(vec)->items, compare, (void *)(context)) \
         : (void)0)

/* In a vector sorted by the uint64_t `field`: the index of the first item above `key`. */
#define vec_upper_bound(vec, field, key)                          \
    upper_bound((vec)->items, (vec)->count, sizeof *(vec)->items, \
                offsetof(__typeof__(*(vec)->items), field), (key))

/* Likewise: the last item at or below `key`, or NULL. */
#define vec_floor(vec, field, key)                           \
    ({                                                       \
        size_t floor_end = vec_upper_bound(vec, field, key); \
        floor_end ? &(vec)->items[floor_end - 1] : NULL;     \
    })

#define vec_free(vec) (free((void *)(vec)->items), (void)memset((vec), 0, sizeof *(vec)))

static inline bool ids_contain(const id_vec *ids, uint32_t id)
{
    vec_each (item, ids)
        if (*item == id)
            return true;
    return false;
}

static inline bool addresses_contain(const address_vec *addresses, uint64_t address)
{
    vec_each (item, addresses)
        if (*item == address)
            return true;
    return false;
}

/* Resizes to `count` items, all NO_ID. */
MUST_USE sp_error *ids_reset(id_vec *ids, size_t count);

/* For vec_sort: orders items by their first member, a uint64_t. */
int compare_leading_u64(const void *a, const void *b);
/* For vec_sort: orders a string_vec. */
int compare_strings(const void *a, const void *b);

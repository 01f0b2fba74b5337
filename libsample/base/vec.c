#include "vec.h"

sp_error *vec_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    size_t grown = MAX(wanted, MAX(*capacity + *capacity / 2, (size_t)8));
    void *memory;
    memcpy(&memory, items, sizeof memory);
    size_t bytes;
    if (__builtin_mul_overflow(grown, item_size, &bytes) || !(memory = realloc(memory, bytes)))
        return error_memory();
    memcpy(items, &memory, sizeof memory);
    if (grown == wanted) /* an exact reservation is about to be filled */
        prefault((char *)memory + *capacity * item_size, bytes - *capacity * item_size);
    *capacity = grown;
    return NULL;
}

size_t upper_bound(const void *items, size_t count, size_t item_size, size_t key_offset,
                   uint64_t key)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        uint64_t found;
        memcpy(&found, (const char *)items + middle * item_size + key_offset, sizeof found);
        if (found <= key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int compare_leading_u64(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

int compare_strings(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

sp_error *ids_reset(id_vec *ids, size_t count)
{
    TRY(vec_reserve(ids, count));
    for (ids->count = 0; ids->count < count; ids->count++)
        ids->items[ids->count] = NO_ID;
    return NULL;
}

#include "sampled_set.h"

#include <sys/mman.h>

/*
 * A multi-level hash table. At each level an address maps to one cache line. Each table is 8 times
 * larger than the previous one, so a small set touches few pages. The last table is probed at
 * several levels, so that it can be half filled.
 */
enum { LINE_SLOTS = 8, MAX_TABLES = 5, FIRST_LINE_BITS = 10, GROWTH_BITS = 3, EXTRA_LEVELS = 4 };

uint8_t sampled_filter[FILTER_SIZE];
static uintptr_t *tables[MAX_TABLES];
static int table_count, levels_in_use;

static size_t slots_in(int level)
{
    return (size_t)LINE_SLOTS << (FIRST_LINE_BITS + GROWTH_BITS * level);
}

bool sampled_start(uint64_t limit)
{
    size_t slots = 0;
    do
        slots += slots_in(table_count++);
    while (table_count < MAX_TABLES && slots / 2 < limit);
    long memory =
        system_call(SYS_mmap, 0, (long)(slots * sizeof(uintptr_t)), PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    tables[0] = (uintptr_t *)memory;
    for (int level = 1; level < table_count; level++)
        tables[level] = tables[level - 1] + slots_in(level - 1);
    return memory >= 0;
}

static uintptr_t *line_in(int level, const void *address)
{
    int table = level < table_count ? level : table_count - 1;
    uint64_t hash = ((uintptr_t)address + (unsigned)level) * UINT64_C(0x9e3779b97f4a7c15);
    hash = (hash ^ hash >> 32) * UINT64_C(0xbf58476d1ce4e5b9);
    return tables[table] + LINE_SLOTS * (hash >> (64 - FIRST_LINE_BITS - GROWTH_BITS * table));
}

static bool replace(uintptr_t *line, uintptr_t old, uintptr_t new)
{
    for (uintptr_t *slot = line; slot < line + LINE_SLOTS; slot++)
        if (__atomic_load_n(slot, __ATOMIC_RELAXED) == old &&
            __atomic_compare_exchange_n(slot, &(uintptr_t){old}, new, false, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED))
            return true;
    return false;
}

static void count(const void *address, int step)
{
    uint8_t *place = filter_count_of(address), old = __atomic_load_n(place, __ATOMIC_RELAXED);
    while (old != FILTER_SATURATED &&
           !__atomic_compare_exchange_n(place, &old, (uint8_t)(old + step), false, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED))
        continue;
}

bool sampled_add(const void *address)
{
    for (int level = 0; level < table_count + EXTRA_LEVELS; level++) {
        if (load_relaxed(&levels_in_use) == level)
            __atomic_compare_exchange_n(&levels_in_use, &(int){level}, level + 1, false,
                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED);
        if (replace(line_in(level, address), 0, (uintptr_t)address)) {
            count(address, 1);
            return true;
        }
    }
    return false;
}

static bool replace_anywhere(const void *address, uintptr_t new)
{
    for (int level = 0; level < load_relaxed(&levels_in_use); level++)
        if (replace(line_in(level, address), (uintptr_t)address, new))
            return true;
    return false;
}

bool sampled_remove(const void *address)
{
    bool found = replace_anywhere(address, 0);
    if (found)
        count(address, -1);
    return found;
}

bool sampled_contains(const void *address)
{
    return replace_anywhere(address, (uintptr_t)address);
}

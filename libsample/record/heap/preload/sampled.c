#include "sampled.h"

#include <stddef.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* An address has one cache line in each table, and each table is 8 times the one before. */
enum { LINE_SLOTS = 8, TABLES = 7, FIRST_LINE_BITS = 10, MORE_BITS = 3 };

uint8_t sampled_filter[FILTER_SIZE];
static uintptr_t *tables[TABLES];

static uintptr_t *line_in(uintptr_t *table, int level, const void *address)
{
    uint64_t hash = (uintptr_t)address * UINT64_C(0x9e3779b97f4a7c15);
    hash = (hash ^ hash >> 32) * UINT64_C(0xbf58476d1ce4e5b9);
    return table + LINE_SLOTS * (hash >> (64 - FIRST_LINE_BITS - MORE_BITS * level));
}

static uintptr_t *make_table(int level)
{
    size_t size = LINE_SLOTS * sizeof(uintptr_t) << (FIRST_LINE_BITS + MORE_BITS * level);
    uintptr_t *known = NULL,
              *table = (void *)syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE,
                                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1L, 0L);
    if (table == MAP_FAILED)
        return NULL;
    if (__atomic_compare_exchange_n(&tables[level], &known, table, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE))
        return table;
    syscall(SYS_munmap, table, size);
    return known;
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
    while (old != FILTER_STUCK &&
           !__atomic_compare_exchange_n(place, &old, (uint8_t)(old + step), false, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED))
        continue;
}

bool sampled_add(const void *address)
{
    for (int level = 0; level < TABLES; level++) {
        uintptr_t *table = __atomic_load_n(&tables[level], __ATOMIC_ACQUIRE);
        if (!table && !(table = make_table(level)))
            return false;
        if (replace(line_in(table, level, address), 0, (uintptr_t)address)) {
            count(address, 1);
            return true;
        }
    }
    return false;
}

bool sampled_remove(const void *address)
{
    uintptr_t *table;
    for (int level = 0;
         level < TABLES && (table = __atomic_load_n(&tables[level], __ATOMIC_ACQUIRE)); level++)
        if (replace(line_in(table, level, address), (uintptr_t)address, 0)) {
            count(address, -1);
            return true;
        }
    return false;
}

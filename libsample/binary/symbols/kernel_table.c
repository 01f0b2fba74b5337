#include "kernel_table.h"

#include "libsample/base/path.h"
#include "libsample/binary/elf/cache.h"

/* The cached format: a 64-bit count, an array of these, and a string table. */
struct kernel_function {
    uint64_t start;
    uint32_t size, name_at;
};

static bool key_for_boot(struct bytes boot_id, char key[PATH_MAX])
{
    enum { UUID_LENGTH = 36 };
    return boot_id.size >= UUID_LENGTH &&
           path_format(key, "kernel-1-%.*s", UUID_LENGTH, (const char *)boot_id.data);
}

void kernel_table_load(struct bytes boot_id, byte_vec *table)
{
    char key[PATH_MAX];
    if (key_for_boot(boot_id, key))
        cache_load(key, table);
}

struct symbol kernel_table_find(struct bytes table, uint64_t address)
{
    struct cursor in = cursor_over(table, HOST_BIG_ENDIAN);
    uint64_t count = cursor_u64(&in);
    struct bytes listed = cursor_take_array(&in, count, sizeof(struct kernel_function)),
                 names = cursor_take(&in, in.left);
    if (in.failed || !names.size || names.data[names.size - 1])
        return (struct symbol){0};
    VEC(struct kernel_function) functions = {(void *)listed.data, (size_t)count, (size_t)count};
    const struct kernel_function *found = vec_floor(&functions, start, address);
    if (!found || address - found->start >= found->size || found->name_at >= names.size)
        return (struct symbol){0};
    return (struct symbol){found->start, found->start + found->size,
                           .name = (const char *)names.data + found->name_at};
}

sp_error *kernel_table_store(struct bytes boot_id, const struct symbols *symbols)
{
    SCOPED_MEMORY byte_vec table = {0}, names = {0};
    uint64_t count = 0, done = symbols_address_of(symbols, "_stext"),
             end = symbols_address_of(symbols, "_etext");
    char key[PATH_MAX];
    if (!done || !key_for_boot(boot_id, key))
        return NULL;
    TRY(vec_extend_to(&table, sizeof count));
    vec_each (range, &symbols->ranges) {
        if (range->start < done || range->start >= end)
            continue;
        struct symbol symbol = symbols_find(symbols, range->start);
        struct kernel_function function = {symbol.start, (uint32_t)(symbol.end - symbol.start),
                                           (uint32_t)names.count};
        TRY(vec_append(&table, (const uint8_t *)&function, sizeof function));
        TRY(vec_append(&names, (const uint8_t *)symbol.name, strlen(symbol.name) + 1));
        done = symbol.end;
        count++;
    }
    memcpy(table.items, &count, sizeof count);
    TRY(vec_append(&table, names.items, names.count));
    cache_store(key, bytes_of(&table));
    return NULL;
}

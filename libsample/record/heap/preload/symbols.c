#include "symbols.h"

enum { HIDDEN_VERSION_BIT = 0x8000 };

const struct link_map *first_object(void)
{
    return _r_debug.r_map;
}

const struct link_map *own_object(void)
{
    const struct link_map *object = first_object();
    while (object->l_ld != _DYNAMIC)
        object = object->l_next;
    return object;
}

const struct link_map *libc_object(void)
{
    return find_next("gnu_get_libc_version").object;
}

uint64_t dynamic_number(const struct link_map *object, int64_t tag)
{
    for (const ElfW(Dyn) *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The loader relocates these in place, unless the section is read-only, as the vDSO's is. */
void *dynamic_address(const struct link_map *object, int64_t tag)
{
    uint64_t value = dynamic_number(object, tag);
    return (void *)(value && value < object->l_addr ? value + object->l_addr : value);
}

static ElfW(Sym) * match(const struct link_map *object, uint32_t index, const char *name)
{
    ElfW(Sym) *symbol = (ElfW(Sym) *)dynamic_address(object, DT_SYMTAB) + index;
    const char *names = dynamic_address(object, DT_STRTAB);
    const ElfW(Half) *versions = dynamic_address(object, DT_VERSYM);
    return symbol->st_shndx != SHN_UNDEF && same_text(names + symbol->st_name, name) &&
                   !(versions && versions[index] & HIDDEN_VERSION_BIT)
               ? symbol
               : NULL;
}

static ElfW(Sym) *
    find_by_gnu_hash(const struct link_map *object, const uint32_t *table, const char *name)
{
    uint32_t bucket_count = table[0], first_hashed = table[1], hash = 5381;
    const uint32_t *buckets = table + 4 + 2 * (size_t)table[2], *hashes = buckets + bucket_count;
    for (const char *at = name; *at; at++)
        hash = 33 * hash + (uint8_t)*at;
    for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index; index++) {
        uint32_t stored = hashes[index - first_hashed]; /* its low bit ends the chain */
        ElfW(Sym) *symbol = (stored | 1) == (hash | 1) ? match(object, index, name) : NULL;
        if (symbol || stored & 1)
            return symbol;
    }
    return NULL;
}

static ElfW(Sym) *
    find_by_sysv_hash(const struct link_map *object, const uint32_t *table, const char *name)
{
    uint32_t bucket_count = table[0], hash = 0;
    const uint32_t *buckets = table + 2, *chain = buckets + bucket_count;
    for (const char *at = name; *at; at++) {
        hash = (hash << 4) + (uint8_t)*at;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    ElfW(Sym) *symbol = NULL;
    for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index && !symbol;
         index = chain[index])
        symbol = match(object, index, name);
    return symbol;
}

struct definition find_from(const struct link_map *object, const char *name)
{
    for (; object; object = object->l_next) {
        const uint32_t *gnu = dynamic_address(object, DT_GNU_HASH),
                       *sysv = gnu ? NULL : dynamic_address(object, DT_HASH);
        ElfW(Sym) *symbol = gnu    ? find_by_gnu_hash(object, gnu, name)
                            : sysv ? find_by_sysv_hash(object, sysv, name)
                                   : NULL;
        if (!symbol)
            continue;
        void *address = (void *)(object->l_addr + symbol->st_value);
        /* An IFUNC resolver that is given no CPU features picks the baseline variant. */
        if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
            address = ((void *(*)(uint64_t, void *))address)(0, NULL);
        return (struct definition){object, symbol, address};
    }
    return (struct definition){0};
}

struct definition find_next(const char *name)
{
    return find_from(own_object()->l_next, name);
}

void *find_original(const char *name)
{
    void *last = NULL;
    for (struct definition found = find_next(name); found.object;
         found = found.object == libc_object() ? (struct definition){0}
                                               : find_from(found.object->l_next, name))
        last = found.address;
    return last;
}

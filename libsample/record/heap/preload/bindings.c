#include "bindings.h"

#include <sys/mman.h>
#include <unistd.h>

#ifdef __x86_64__
enum { CALL_SLOT = R_X86_64_JUMP_SLOT, GOT_SLOT = R_X86_64_GLOB_DAT, POINTER = R_X86_64_64 };
#else
enum { CALL_SLOT = R_AARCH64_JUMP_SLOT, GOT_SLOT = R_AARCH64_GLOB_DAT, POINTER = R_AARCH64_ABS64 };
#endif

enum { MAX_WRITABLE_PAGES = 16 };

/* Pages made writable. Each costs two system calls, so protections are restored in batches. */
struct patcher {
    struct page {
        uintptr_t start;
        long protection;
    } pages[MAX_WRITABLE_PAGES];
    size_t count;
    bool has_failed;
};

static int find_protection(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    struct page *page = context;
    uintptr_t mask = -(uintptr_t)getpagesize();
    bool is_relro = false;
    for (const ElfW(Phdr) *segment = object->dlpi_phdr;
         segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
        uintptr_t start = object->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
        if (page->start < (start & mask))
            continue;
        is_relro |= segment->p_type == PT_GNU_RELRO && page->start < (end & mask);
        if (segment->p_type == PT_LOAD && page->start < end)
            page->protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                               (segment->p_flags & PF_X ? PROT_EXEC : 0);
    }
    page->protection = is_relro ? PROT_READ : page->protection;
    return page->protection != 0;
}

static void restore_protections(struct patcher *patcher)
{
    while (patcher->count) {
        struct page page = patcher->pages[--patcher->count];
        system_call(SYS_mprotect, (long)page.start, getpagesize(), page.protection);
    }
}

static bool make_writable(struct patcher *patcher, const void *address)
{
    struct page page = {(uintptr_t)address & -(uintptr_t)getpagesize(), 0};
    for (size_t i = 0; i < patcher->count; i++)
        if (patcher->pages[i].start == page.start)
            return true;
    ((__typeof__(&dl_iterate_phdr))find_original("dl_iterate_phdr"))(find_protection, &page);
    if (page.protection & PROT_WRITE)
        return true;
    if (patcher->count == MAX_WRITABLE_PAGES)
        restore_protections(patcher);
    if (system_call(SYS_mprotect, (long)page.start, getpagesize(), page.protection | PROT_WRITE)) {
        patcher->has_failed = true;
        return false;
    }
    patcher->pages[patcher->count++] = page;
    return true;
}

static void start_patching(struct patcher *patcher)
{
    patcher->count = 0;
    patcher->has_failed = false;
}

/* A symbol may straddle two pages, so each field is made writable separately. */
#define patch(patcher, field, value) \
    (make_writable(patcher, &(field)) ? (void)((field) = (value)) : (void)0)

void hide_unless_defined_later(const char *const *names, size_t count)
{
    struct patcher patcher;
    start_patching(&patcher);
    for (size_t i = 0; i < count; i++) {
        if (find_next(names[i]).object)
            continue;
        ElfW(Sym) *symbol = find_from(own_object(), names[i]).symbol;
        patch(&patcher, symbol->st_value, 0);
        patch(&patcher, symbol->st_shndx, SHN_UNDEF);
    }
    restore_protections(&patcher);
}

struct rebinding {
    struct patcher patcher;
    const struct redirection *list;
    size_t count;
    const struct link_map *allocator;
    uintptr_t lowest, highest; /* of the real functions */
};

static void rebind_slot(struct rebinding *rebinding, const struct link_map *object,
                        bool is_allocator, const ElfW(Rela) * relocation)
{
    uint64_t type = ELF64_R_TYPE(relocation->r_info);
    if (type != CALL_SLOT && type != GOT_SLOT && type != POINTER)
        return;
    void **slot = (void **)(object->l_addr + relocation->r_offset);
    if (!is_allocator &&
        (uintptr_t)*slot - rebinding->lowest > rebinding->highest - rebinding->lowest)
        return;
    const ElfW(Sym) *symbols = dynamic_address(object, DT_SYMTAB);
    const char *name = (const char *)dynamic_address(object, DT_STRTAB) +
                       symbols[ELF64_R_SYM(relocation->r_info)].st_name;
    for (const struct redirection *entry = rebinding->list;
         entry < rebinding->list + rebinding->count; entry++) {
        if (!entry->real.object || !same_text(name, entry->name))
            continue;
        bool is_exempt = object == entry->real.object || object == rebinding->allocator;
        /* Bind an exempt slot immediately, or lazy binding would later find the wrapper. */
        if (is_exempt && type == CALL_SLOT && *slot != entry->real.address)
            patch(&rebinding->patcher, *slot, entry->real.address);
        if (!is_exempt && *slot == entry->real.address)
            patch(&rebinding->patcher, *slot, entry->wrapper);
    }
}

static void rebind_object(struct rebinding *rebinding, const struct link_map *object)
{
    static const int64_t tables[][2] = {{DT_RELA, DT_RELASZ}, {DT_JMPREL, DT_PLTRELSZ}};
    bool is_allocator = object == rebinding->allocator;
    for (size_t i = 0; i < rebinding->count; i++)
        is_allocator |= object == rebinding->list[i].real.object;
    for (size_t table = 0; table < LENGTH_OF(tables); table++) {
        const ElfW(Rela) *relocations = dynamic_address(object, tables[table][0]);
        size_t count = dynamic_number(object, tables[table][1]) / sizeof *relocations;
        /* Skip the relative relocations, which come first and are the majority. */
        for (size_t i = table ? 0 : dynamic_number(object, DT_RELACOUNT); i < count; i++)
            rebind_slot(rebinding, object, is_allocator, &relocations[i]);
    }
}

bool redirect(const struct redirection *list, size_t count, const struct link_map *allocator)
{
    struct rebinding rebinding;
    start_patching(&rebinding.patcher);
    rebinding.list = list;
    rebinding.count = count;
    rebinding.allocator = allocator;
    rebinding.lowest = UINTPTR_MAX;
    rebinding.highest = 0;
    for (const struct redirection *entry = list; entry < list + count; entry++) {
        if (!entry->real.object)
            continue;
        uintptr_t real = (uintptr_t)entry->real.address;
        rebinding.lowest = real < rebinding.lowest ? real : rebinding.lowest;
        rebinding.highest = real > rebinding.highest ? real : rebinding.highest;
        ElfW(Sym) *symbol = entry->real.symbol;
        patch(&rebinding.patcher, symbol->st_value,
              (uintptr_t)entry->wrapper - entry->real.object->l_addr);
        patch(&rebinding.patcher, symbol->st_info,
              (uint8_t)ELF64_ST_INFO(ELF64_ST_BIND(symbol->st_info), STT_FUNC));
    }
    for (const struct link_map *object = first_object(); rebinding.highest && object;
         object = object->l_next)
        rebind_object(&rebinding, object);
    restore_protections(&rebinding.patcher);
    return !rebinding.patcher.has_failed;
}

#include "symbols.h"

#include "libsample/base/keyed.h"
#include "libsample/base/text.h"
#include "libsample/binary/arch/arch.h"

enum { MAX_KERNEL_FUNCTION_SIZE = 1 << 18 }; /* so gaps between kernel modules stay unnamed */

/* A NULL name is the result of a failed allocation. */
static sp_error *add(struct symbols *symbols, uint64_t start, uint64_t end, const char *name,
                     uint32_t rank)
{
    TRY(allocated(name));
    TRY(vec_push(&symbols->names, name));
    uint64_t value = id_pair(rank, (uint32_t)symbols->names.count - 1);
    return vec_push(&symbols->ranges, (struct range){start, end, value, 0});
}

/* The lowest rank wins: users know a function by its public, plain and short alias. */
static uint32_t alias_rank(const char *name, bool local, bool weak)
{
    size_t underscores = MIN(strspn(name, "_"), (size_t)7);
    bool old_version = strchr(name, '@') && !strstr(name, "@@");
    return (uint32_t)(old_version << 20 | local << 19) | (uint32_t)(underscores << 16) |
           (uint32_t)weak << 8 | (uint32_t)strnlen(name, 255);
}

#define RANK_UNSIZED (UINT32_C(1) << 24)

static sp_error *add_entry(struct symbols *symbols, const struct elf_file *file,
                           const GElf_Sym *entry, const char *name, uint32_t unit)
{
    const GElf_Shdr *section = &file->sections.items[entry->st_shndx].header;
    bool local = GELF_ST_BIND(entry->st_info) == STB_LOCAL,
         weak = GELF_ST_BIND(entry->st_info) == STB_WEAK;
    /* On 32-bit Arm the lowest bit marks Thumb code. */
    uint64_t start =
        file->header.e_machine == EM_ARM ? entry->st_value & ~UINT64_C(1) : entry->st_value;
    uint64_t end = entry->st_size ? start + entry->st_size : section->sh_addr + section->sh_size;
    bool is_label = local && GELF_ST_TYPE(entry->st_info) == STT_NOTYPE;
    TRY(vec_extend_to(&symbols->origins, symbols->names.count + 1));
    *vec_last(&symbols->origins) =
        (struct symbol_origin){(local && !is_label ? unit : 0) & (INT32_MAX >> 1), weak,
                               GELF_ST_TYPE(entry->st_info) == STT_GNU_IFUNC};
    symbols->has_locals |= local && !is_label;
    if (!is_label)
        return add(symbols, start, end, name,
                   alias_rank(name, local, weak) | (entry->st_size ? 0 : RANK_UNSIZED));
    TRY(vec_push(&symbols->labels, (struct range){start, start, symbols->names.count, 0}));
    return vec_push(&symbols->names, name);
}

/* Skips assembler labels ($x, f.loop), and the loader's _start, which mimics the program's. */
static bool is_code_symbol(const struct elf_file *file, const GElf_Sym *entry, const char *name)
{
    int type = GELF_ST_TYPE(entry->st_info);
    bool is_label = type == STT_NOTYPE && GELF_ST_BIND(entry->st_info) == STB_LOCAL;
    return (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE) &&
           entry->st_shndx < file->sections.count &&
           file->sections.items[entry->st_shndx].header.sh_flags & SHF_EXECINSTR && name && *name &&
           !(is_label && (strpbrk(name, ".$") || equal(name, "_start")));
}

static sp_error *add_table(struct symbols *symbols, struct elf_file *file,
                           const struct elf_section *table)
{
    Elf_Data *data =
        elf_getdata(elf_getscn(file->handle, (size_t)(table - file->sections.items)), NULL);
    file->damaged |= !data;
    GElf_Sym entry;
    uint32_t unit = 0;
    for (int i = 1; data && gelf_getsym(data, i, &entry); i++) {
        int type = GELF_ST_TYPE(entry.st_info);
        const char *name = type == STT_OBJECT
                               ? NULL
                               : elf_strptr(file->handle, table->header.sh_link, entry.st_name);
        if (type == STT_FILE ? !name : !is_code_symbol(file, &entry, name))
            continue;
        if (elf_file_may_change(file))
            TRY(allocated(name = arena_string(&symbols->arena, name)));
        if (type != STT_FILE) {
            /* A hidden function was global to the compiler, so its STT_FILE entry is arbitrary. */
            TRY(add_entry(symbols, file, &entry, name,
                          GELF_ST_VISIBILITY(entry.st_other) ? 0 : unit));
            continue;
        }
        TRY(vec_push(&symbols->units, name));
        unit = *name ? (uint32_t)symbols->units.count : 0;
    }
    elf_section_release_pages(file, table);
    if (table->header.sh_link < file->sections.count)
        elf_section_release_pages(file, &file->sections.items[table->header.sh_link]);
    return NULL;
}

sp_error *symbols_add_elf(struct symbols *symbols, struct elf_file *file)
{
    symbols->has_versions |= elf_section_named(file, ".gnu.version_d") != NULL;
    vec_each (section, &file->sections)
        if (section->header.sh_type == SHT_SYMTAB || section->header.sh_type == SHT_DYNSYM)
            TRY(add_table(symbols, file, section));
    return NULL;
}

sp_error *symbols_add_function(struct symbols *symbols, uint64_t start, uint64_t end,
                               const char *name)
{
    return add(symbols, start, end, arena_string(&symbols->arena, name),
               alias_rank(name, true, false));
}

typedef KEYED(const char *) got_slots; /* by address: the name of the slot's target */

static void got_slots_free(got_slots *slots)
{
    keyed_free(slots);
}

static sp_error *read_got_slots(const struct symbols *symbols, struct elf_file *file, size_t index,
                                got_slots *slots)
{
    Elf_Scn *table = elf_getscn(file->handle, file->sections.items[index].header.sh_link);
    Elf_Data *relocations = elf_getdata(elf_getscn(file->handle, index), NULL),
             *entries = elf_getdata(table, NULL);
    bool for_plt = equal(file->sections.items[index].name, ".rela.plt");
    GElf_Shdr header;
    GElf_Rela relocation;
    GElf_Sym entry;
    for (int i = 0; relocations && gelf_getrela(relocations, i, &relocation); i++) {
        const char *name = NULL, **slot;
        int symbol = (int)GELF_R_SYM(relocation.r_info);
        if (symbol && entries && gelf_getsym(entries, symbol, &entry) &&
            gelf_getshdr(table, &header))
            name = elf_strptr(file->handle, header.sh_link, entry.st_name);
        else if (for_plt) /* an ifunc, named after its resolver */
            name = symbols_find(symbols, (uint64_t)relocation.r_addend).name;
        if (!name)
            continue;
        TRY(keyed_find_or_add(slots, relocation.r_offset, slot, name));
        *slot = name;
    }
    return NULL;
}

static sp_error *add_stubs(struct symbols *symbols, const struct arch *arch,
                           const struct elf_section *section, const got_slots *slots)
{
    /* A static program's stubs are a jump and a two-byte nop, and nothing declares their size. */
    const uint8_t *first = section->stored.data;
    bool is_short = section->stored.size >= 8 && memcmp(first, "\xff\x25", 2) == 0 &&
                    memcmp(first + 6, "\x66\x90", 2) == 0;
    uint64_t step = is_short || section->header.sh_entsize == 8 ? 8 : 16;
    for (uint64_t at = 0; at + step <= section->stored.size; at += step) {
        uint64_t start = section->header.sh_addr + at;
        struct bytes stub = {section->stored.data + at, step};
        const char **target = keyed_find(slots, arch->plt_slot(stub, start));
        const char *name = target ? arena_printf(&symbols->arena, "%s@plt", *target) : "[plt]";
        TRY(add(symbols, start, start + step, name, 0));
    }
    return NULL;
}

sp_error *symbols_add_plt(struct symbols *symbols, struct elf_file *file)
{
    const struct arch *arch = arch_of_machine(file->header.e_machine);
    SCOPED(got_slots_free) got_slots slots = {0};
    symbols_sort(symbols);
    for (size_t i = 0; arch && i < file->sections.count; i++)
        if (file->sections.items[i].header.sh_type == SHT_RELA &&
            file->sections.items[i].header.sh_flags & SHF_ALLOC)
            TRY(read_got_slots(symbols, file, i, &slots));
    vec_each (section, &file->sections)
        if (arch && is_plt_section(section))
            TRY(add_stubs(symbols, arch, section, &slots));
    return NULL;
}

#define KERNEL_PADDING "__pfx_"

sp_error *symbols_add_kernel(struct symbols *symbols, char *text)
{
    for (const char *line; (line = next_line(&text));) {
        uint64_t address;
        if (!parse_hex(&line, &address) || !address || strlen(line) < 4 || !strchr("tTwW", line[1]))
            continue;
        /* An interrupted pc minus one may fall in a function's padding, so use the same name. */
        const char *listed =
            line + 3 + (starts_with(line + 3, KERNEL_PADDING) ? strlen(KERNEL_PADDING) : 0);
        const char *name = arena_copy(&symbols->arena, listed, strcspn(listed, "\t"));
        TRY(allocated(name));
        TRY(add(symbols, address, address + MAX_KERNEL_FUNCTION_SIZE, name,
                alias_rank(name, line[1] == 't', false) | RANK_UNSIZED));
    }
    return NULL;
}

/* An unsized symbol extends to the next symbol, but not past its initial `end`. */
void symbols_sort(struct symbols *symbols)
{
    ranges_sort(&symbols->ranges);
    uint64_t next = UINT64_MAX, current = UINT64_MAX;
    for (size_t i = symbols->ranges.count; i-- > 0;) {
        struct range *range = &symbols->ranges.items[i];
        if (range->start != current)
            next = current;
        current = range->start;
        if (range->value & id_pair(RANK_UNSIZED, 0))
            range->end = MIN(range->end, next);
    }
    ranges_sort(&symbols->ranges);
    ranges_sort(&symbols->labels);
}

struct symbol symbol_of_range(const struct symbols *symbols, const struct range *range)
{
    uint32_t id = (uint32_t)range->value;
    bool is_sized = !(range->value & id_pair(RANK_UNSIZED, 0));
    return (struct symbol){range->start, range->end, symbols->names.items[id], is_sized,
                           id < symbols->origins.count ? &symbols->origins.items[id] : NULL};
}

struct symbol symbols_find(const struct symbols *symbols, uint64_t address)
{
    const struct range *range = ranges_find(&symbols->ranges, address);
    return range ? symbol_of_range(symbols, range) : (struct symbol){0};
}

struct symbol symbols_last_label(const struct symbols *symbols, uint64_t address)
{
    const struct range *label = vec_floor(&symbols->labels, start, address);
    return label ? (struct symbol){label->start, .name = symbols->names.items[label->value]}
                 : (struct symbol){0};
}

uint64_t symbols_address_of(const struct symbols *symbols, const char *name)
{
    vec_each (range, &symbols->ranges)
        if (equal(symbols->names.items[(uint32_t)range->value], name))
            return range->start;
    return 0;
}

void symbols_free(struct symbols *symbols)
{
    vec_free(&symbols->ranges);
    vec_free(&symbols->names);
    arena_free(&symbols->arena);
    vec_free(&symbols->origins);
    vec_free(&symbols->units);
    vec_free(&symbols->labels);
    int_map_free(&symbols->unit_of_stem);
}

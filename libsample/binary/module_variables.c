/* Data symbols. Lookups are rare, so they scan the symbol tables without building an index. */
#include "module.h"

#include "libsample/binary/symbols/demangle.h"

struct variable_query {
    struct elf_file *file;
    uint64_t address;
    struct text *name;
};

static sp_error *add_name(const struct variable_query *query, const char *symbol, uint64_t offset)
{
    SCOPED(arena_free) struct arena arena = {0};
    const char *name = readable_name(&arena, symbol);
    TRY(allocated(name));
    text_add(query->name, name);
    if (offset)
        text_printf(query->name, "+0x%" PRIx64, offset);
    return text_check(query->name);
}

static sp_error *search_tables(void *context)
{
    const struct variable_query *query = context;
    Elf *handle = query->file->handle;
    vec_each (table, &query->file->sections) {
        if (table->header.sh_type != SHT_SYMTAB && table->header.sh_type != SHT_DYNSYM)
            continue;
        Elf_Data *data =
            elf_getdata(elf_getscn(handle, (size_t)(table - query->file->sections.items)), NULL);
        GElf_Sym entry;
        for (int i = 1; data && gelf_getsym(data, i, &entry); i++) {
            const char *symbol = GELF_ST_TYPE(entry.st_info) == STT_OBJECT &&
                                         query->address - entry.st_value < entry.st_size
                                     ? elf_strptr(handle, table->header.sh_link, entry.st_name)
                                     : NULL;
            if (symbol && *symbol)
                return add_name(query, symbol, query->address - entry.st_value);
        }
    }
    return NULL;
}

static sp_error *search_files(struct module *module, uint64_t address, struct text *name)
{
    struct elf_file *files[] = {module->elf, module->debug_file};
    for (size_t i = 0; i < COUNT_OF(files) && !name->chars.count; i++) {
        if (!files[i] || !files[i]->handle || elf_file_was_overwritten(files[i]))
            continue;
        TRY(part_read(module, PART_VARIABLES, search_tables,
                      &(struct variable_query){files[i], address, name}));
        if (!part_is_intact(module, PART_VARIABLES, files[i]))
            text_truncate(name, 0);
    }
    return NULL;
}

sp_error *module_variable(struct module *module, uint64_t address, struct text *name)
{
    bool is_inside = false;
    vec_each (segment, &module->elf->loads)
        is_inside |= address - segment->p_vaddr < segment->p_memsz;
    if (!is_inside)
        return NULL;
    uint32_t id = int_map_get(&module->variable_ids, address);
    if (id != NO_ID) {
        text_add(name, interned(&module->variables, id));
        return NULL;
    }
    /* Called for its side effect of locating the debug file. */
    TRY(module_symbol(module, address, &(struct symbol){0}));
    pthread_mutex_lock(&module->loading);
    sp_error *error = search_files(module, address, name);
    pthread_mutex_unlock(&module->loading);
    TRY(error);
    TRY(intern_string(&module->variables, text_string(name), &id));
    return int_map_put(&module->variable_ids, address, id);
}

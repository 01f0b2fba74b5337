#include "module.h"

#include <limits.h>
#include <stdio.h>

sp_error *module_new(enum module_kind kind, const char *path, const char *build_id,
                     const struct search_paths *paths, struct module **result)
{
    SCOPED(module_release) struct module *module = NULL;
    TRY(allocate(module, 1));
    *module = (struct module){.kind = kind,
                              .paths = paths,
                              .absence = kind == MODULE_FILE ? ABSENT_MISSING : ABSENT_NONE};
    pthread_mutex_init(&module->loading, NULL);
    snprintf(module->build_id, sizeof module->build_id, "%s", build_id);
    TRY(allocated(module->path = strdup(path)));
    *result = TAKE(module);
    return NULL;
}

int part_crash(const struct module *module, enum module_part part)
{
    return __atomic_load_n(&module->crashes[part], __ATOMIC_RELAXED);
}

sp_error *part_read(struct module *module, enum module_part part, guarded_work *work, void *context)
{
    int crash = 0;
    sp_error *error = part_crash(module, part) ? NULL : guard_run(work, context, &crash);
    if (crash)
        __atomic_store_n(&module->crashes[part], crash, __ATOMIC_RELAXED);
    return error;
}

bool part_is_intact(struct module *module, enum module_part part, struct elf_file *file)
{
    return !elf_file_was_overwritten(file) && !part_crash(module, part);
}

static sp_error *free_debug_info(void *context)
{
    debug_info_free(((struct module *)context)->debug_info);
    return NULL;
}

static sp_error *free_frame_tables(void *context)
{
    struct module *module = context;
    for (size_t i = 0; i < COUNT_OF(module->frame_tables); i++)
        frame_table_free(module->frame_tables[i]);
    return NULL;
}

void module_release(struct module **variable)
{
    struct module *module = TAKE(*variable);
    if (!module)
        return;
    succeeded(part_read(module, PART_DEBUG_INFO, free_debug_info, module));
    succeeded(part_read(module, PART_FRAME_TABLES, free_frame_tables, module));
    symbols_free(&module->symbols);
    routines_free(&module->routines);
    elf_file_release(&module->elf);
    elf_file_release(&module->debug_file);
    elf_file_release(&module->mini_debug_file);
    interner_free(&module->strings);
    interner_free(&module->variables);
    int_map_free(&module->variable_ids);
    arena_free(&module->expressions);
    free(module->rejected_debug_file.path);
    arena_free(&module->arena);
    pthread_mutex_destroy(&module->loading);
    free(module->root);
    free(module->path);
    free(module);
}

static sp_error *read_indexes(void *context)
{
    struct module *module = context;
    module->frame_index = frame_index_of(module->elf);
    if (module->is_go)
        module->go_table = go_table_of(module->elf);
    return NULL;
}

void module_attach(struct module *module, struct elf_file *elf)
{
    module->elf = elf;
    if (!elf)
        return;
    module->absence = ABSENT_NONE;
    module->is_go = elf_is_go(elf);
    succeeded(part_read(module, PART_IMAGE, read_indexes, module));
    memcpy(module->build_id, elf->build_id, sizeof module->build_id);
}

bool module_is_at_recorded_path(const struct module *module)
{
    const struct search_paths *paths = module->paths;
    char real_path[PATH_MAX];
    return !paths->sysroot && !paths->binaries.count && !paths->debug_dirs.count &&
           realpath(module->elf->path, real_path) && equal(real_path, module->path);
}

bool module_address_of(const struct module *module, sp_mapping mapping, uint64_t mapped,
                       uint64_t *address)
{
    return module->elf &&
           elf_address_of_offset(module->elf, mapped - mapping.start + mapping.offset, address);
}

void module_find_file(struct module *module, struct binary_identity identity)
{
    identity.path = module->path;
    identity.build_id = module->build_id;
    module_attach(module, find_binary(module->paths, &identity, &module->absence));
    SCOPED_ELF *vdso = !module->elf && equal(module->path, "[vdso]") ? find_own_vdso() : NULL;
    if (vdso && build_ids_match(vdso->build_id, module->build_id))
        module_attach(module, TAKE(vdso));
}

static sp_error *locate_debug_file(void *context)
{
    struct module *module = context;
    module->debug_file =
        find_debug_file(module->paths, module->elf, module->root, &module->rejected_debug_file);
    return NULL;
}

struct elf_file *dwarf_source(struct module *module)
{
    if (elf_section_named(module->elf, ".debug_info"))
        return module->elf;
    if (!module->searched_debug_file)
        succeeded(part_read(module, PART_DEBUG_SEARCH, locate_debug_file, module));
    module->searched_debug_file = true;
    return module->debug_file ? module->debug_file : module->elf;
}

struct symbol_sources {
    struct module *module;
    struct elf_file *own, *separate; /* NULL if they are not to be read */
};

static sp_error *read_symbols(void *context)
{
    const struct symbol_sources *sources = context;
    struct module *module = sources->module;
    struct elf_file *separate = sources->separate;
    if (sources->own)
        TRY(symbols_add_elf(&module->symbols, sources->own));
    if (sources->own && !separate)
        separate = module->mini_debug_file = find_mini_debug_info(sources->own);
    if (separate)
        TRY(symbols_add_elf(&module->symbols, separate));
    if (sources->own && !elf_section_named(separate ? separate : sources->own, ".symtab"))
        TRY(go_table_add_symbols(&module->go_table, &module->symbols));
    if (sources->own)
        TRY(symbols_add_plt(&module->symbols, sources->own));
    symbols_sort(&module->symbols);
    return NULL;
}

static struct elf_file *if_intact(struct elf_file *file)
{
    return elf_file_was_overwritten(file) ? NULL : file;
}

static sp_error *load_symbols(struct module *module, size_t unused)
{
    (void)unused;
    dwarf_source(module);
    struct symbol_sources sources = {module, if_intact(module->elf), if_intact(module->debug_file)};
    TRY(part_read(module, PART_SYMBOLS, read_symbols, &sources));
    bool has_crashed = part_crash(module, PART_SYMBOLS);
    bool has_changed = elf_file_was_overwritten(sources.own);
    has_changed |= elf_file_was_overwritten(sources.separate);
    if (has_changed || has_crashed) {
        symbols_free(&module->symbols);
        module->symbols = (struct symbols){0};
    }
    /* The crash may have left a libelf lock held, so abandon the handles. */
    struct elf_file *files[] = {module->elf, module->debug_file, module->mini_debug_file};
    for (size_t i = 0; has_crashed && i < COUNT_OF(files); i++)
        if (files[i])
            files[i]->handle = NULL;
    return NULL;
}

struct table_load {
    struct elf_file *file;
    const char *section;
    struct frame_table *table;
};

static sp_error *read_frame_table(void *context)
{
    struct table_load *load = context;
    sp_error *error = frame_table_open(load->file, load->section, &load->table);
    if (elf_file_was_overwritten(load->file))
        frame_table_free(TAKE(load->table));
    return error;
}

static sp_error *load_frame_table(struct module *module, size_t which)
{
    struct table_load load = {module->elf, which == EH_FRAME ? ".eh_frame" : ".debug_frame", NULL};
    if (which == DEBUG_FRAME && !elf_section_named(module->elf, load.section))
        load.file = dwarf_source(module);
    if (!elf_section_named(load.file, load.section))
        return NULL;
    module->frame_files[which] = load.file;
    if (elf_file_was_overwritten(load.file))
        return NULL;
    sp_error *error = part_read(module, PART_FRAME_TABLES, read_frame_table, &load);
    /* Check again, so that a crash caused by overwriting is reported as overwriting. */
    elf_file_was_overwritten(load.file);
    module->frame_tables[which] = part_crash(module, PART_FRAME_TABLES) ? NULL : load.table;
    return error;
}

static sp_error *load_once(struct module *module, bool *done,
                           sp_error *(*load)(struct module *, size_t), size_t which)
{
    if (!module->elf || __atomic_load_n(done, __ATOMIC_ACQUIRE))
        return NULL;
    pthread_mutex_lock(&module->loading);
    sp_error *error = *done ? NULL : load(module, which);
    __atomic_store_n(done, true, __ATOMIC_RELEASE);
    pthread_mutex_unlock(&module->loading);
    return error;
}

sp_error *module_symbol(struct module *module, uint64_t address, struct symbol *symbol)
{
    TRY(load_once(module, &module->has_symbols, load_symbols, 0));
    *symbol = symbols_find(&module->symbols, address);
    return NULL;
}

sp_error *module_frame_table(struct module *module, size_t which, struct frame_table **table)
{
    TRY(load_once(module, &module->has_frame_table[which], load_frame_table, which));
    *table = module->frame_tables[which];
    return NULL;
}

void binary_set_up_process(void)
{
    guard_install_handlers();
    debug_info_disable_allocation_tracking();
}

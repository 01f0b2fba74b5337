#include "module.h"

#include "module_parts.h"

#include <limits.h>
#include <md5.h>
#include <stdio.h>

sp_error *module_new(enum module_kind kind, const char *path, const char *build_id,
                     const struct search_paths *paths, struct module **result)
{
    SCOPED(module_release) struct module *module = NULL;
    TRY(allocate(module, 1));
    *module = (struct module){
        .kind = kind, .paths = paths, .absence = kind == MODULE_FILE ? ABSENT_MISSING : ABSENT_NOT};
    pthread_mutex_init(&module->loading, NULL);
    snprintf(module->build_id, sizeof module->build_id, "%s", build_id);
    TRY(allocated(module->path = strdup(path)));
    *result = TAKE(module);
    return NULL;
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
    interner_free(&module->names);
    interner_free(&module->debug_strings);
    interner_free(&module->variables);
    int_map_free(&module->variable_ids);
    arena_free(&module->expressions);
    free(module->debug_misfit.path);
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
    module->absence = ABSENT_NOT;
    module->is_go = elf_is_go(elf);
    succeeded(part_read(module, PART_IMAGE, read_indexes, module));
    memcpy(module->build_id, elf->build_id, sizeof module->build_id);
}

bool module_is_installed_here(const struct module *module)
{
    const struct search_paths *paths = module->paths;
    char real_path[PATH_MAX];
    return !paths->sysroot && !paths->binaries.count && !paths->debug_dirs.count &&
           realpath(module->elf->path, real_path) && equal(real_path, module->path);
}

void module_seek_file(struct module *module, struct binary_identity identity)
{
    identity.path = module->path;
    identity.build_id = module->build_id;
    module_attach(module, find_binary(module->paths, &identity, &module->absence));
    SCOPED_ELF *vdso = !module->elf && equal(module->path, "[vdso]") ? find_own_vdso() : NULL;
    if (vdso && build_ids_match(vdso->build_id, module->build_id))
        module_attach(module, TAKE(vdso));
}

static sp_error *seek_debug_file(void *context)
{
    struct module *module = context;
    module->debug_file =
        find_debug_file(module->paths, module->elf, module->root, &module->debug_misfit);
    return NULL;
}

/* The file with the DWARF data, or else the module's own. Needs the lock. */
static struct elf_file *dwarf_source(struct module *module)
{
    if (elf_section_named(module->elf, ".debug_info"))
        return module->elf;
    if (!module->has_debug_file)
        succeeded(part_read(module, PART_DEBUG_SEARCH, seek_debug_file, module));
    module->has_debug_file = true;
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
    /* libelf may still hold a lock of theirs. */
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
    struct table_load load = {module->elf, which ? ".debug_frame" : ".eh_frame", NULL};
    if (which && !elf_section_named(module->elf, load.section))
        load.file = dwarf_source(module);
    if (!elf_section_named(load.file, load.section))
        return NULL;
    module->frame_files[which] = load.file;
    if (elf_file_was_overwritten(load.file))
        return NULL;
    sp_error *error = part_read(module, PART_FRAME_TABLES, read_frame_table, &load);
    /* A crash may have come of a change, which is then the cause to give. */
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

static sp_error *load_debug_info(struct module *module, struct elf_file *source)
{
    module->has_debug_info = true;
    if (!elf_section_named(source, ".debug_info"))
        return NULL;
    if (!elf_file_was_overwritten(source))
        return debug_info_open(source, module->elf->path, module->paths, &module->debug_info);
    module->overwritten_debug_file = source;
    return NULL;
}

static sp_error *keep_strings(struct interner *strings, struct source_frame *frame)
{
    const char **texts[] = {&frame->name, &frame->system_name, &frame->file};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (*texts[i])
            TRY(intern_copy(strings, *texts[i], texts[i]));
    if (!frame->md5)
        return NULL;
    uint32_t id;
    TRY(intern(strings, frame->md5, MD5_DIGEST_LENGTH, &id));
    frame->md5 = interned(strings, id);
    return NULL;
}

struct frame_query {
    struct module *module;
    struct elf_file *source; /* on the first query */
    uint64_t address;
    source_frame_vec *frames;
};

static sp_error *read_frames(void *context)
{
    const struct frame_query *query = context;
    struct module *module = query->module;
    if (query->source)
        TRY(load_debug_info(module, query->source));
    if (module->debug_info)
        TRY(debug_info_find(module->debug_info, query->address, query->frames));
    vec_each (frame, query->frames)
        TRY(keep_strings(&module->debug_strings, frame));
    return NULL;
}

static bool debug_data_is_intact(struct module *module)
{
    if (module->debug_info && !module->overwritten_debug_file)
        module->overwritten_debug_file = debug_info_overwritten_file(module->debug_info);
    return !module->overwritten_debug_file && !part_crash(module, PART_DEBUG_INFO);
}

/* The look before keeps libdwarf from new contents, mostly; the one after is what makes it sure. */
static sp_error *find_debug_frames(struct module *module, uint64_t address,
                                   source_frame_vec *frames)
{
    struct frame_query query = {module, NULL, address, frames};
    if (!module->elf || !debug_data_is_intact(module))
        return NULL;
    if (!module->has_debug_info) {
        pthread_mutex_lock(&module->loading);
        query.source = dwarf_source(module);
        pthread_mutex_unlock(&module->loading);
    }
    TRY(part_read(module, PART_DEBUG_INFO, read_frames, &query));
    if (!debug_data_is_intact(module))
        frames->count = 0;
    return NULL;
}

static sp_error *read_go_frames(void *context)
{
    const struct frame_query *query = context;
    TRY(go_table_find(&query->module->go_table, query->address, query->frames));
    vec_each (frame, query->frames)
        TRY(keep_strings(&query->module->debug_strings, frame));
    return NULL;
}

static sp_error *find_go_frames(struct module *module, uint64_t address, source_frame_vec *frames)
{
    struct frame_query query = {module, NULL, address, frames};
    TRY(part_read(module, PART_IMAGE, read_go_frames, &query));
    if (elf_file_was_overwritten(module->elf) || part_crash(module, PART_IMAGE))
        frames->count = 0;
    return NULL;
}

sp_error *module_symbolize(struct module *module, uint64_t address, source_frame_vec *frames)
{
    frames->count = 0;
    TRY(find_debug_frames(module, address, frames));
    if (!frames->count && module->is_go)
        TRY(find_go_frames(module, address, frames));
    vec_each (frame, frames)
        if (!frame->name && frame != vec_last(frames))
            frame->name = frame->system_name = "[inlined]";
    return name_outer_frame(module, address, frames);
}

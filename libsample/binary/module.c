#include "module.h"

#include "demangle.h"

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

void module_release(struct module **variable)
{
    struct module *module = TAKE(*variable);
    if (!module)
        return;
    debug_info_free(module->debug_info);
    for (size_t i = 0; i < COUNT_OF(module->frame_tables); i++)
        frame_table_free(module->frame_tables[i]);
    symbols_free(&module->symbols);
    elf_file_release(&module->elf);
    elf_file_release(&module->debug_file);
    elf_file_release(&module->mini_debug_file);
    interner_free(&module->names);
    arena_free(&module->arena);
    pthread_mutex_destroy(&module->loading);
    free(module->root);
    free(module->path);
    free(module);
}

void module_attach(struct module *module, struct elf_file *elf)
{
    module->elf = elf;
    if (!elf)
        return;
    module->absence = ABSENT_NOT;
    module->frame_index = frame_index_of(elf);
    module->is_go = elf_section_named(elf, ".go.buildinfo");
    memcpy(module->build_id, elf->build_id, sizeof module->build_id);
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

/* The file with the DWARF data, or NULL. Needs the lock. */
static struct elf_file *dwarf_source(struct module *module)
{
    if (elf_section_named(module->elf, ".debug_info"))
        return module->elf;
    if (!module->has_debug_file)
        module->debug_file = find_debug_file(module->paths, module->elf, module->root);
    module->has_debug_file = true;
    return module->debug_file ? module->debug_file : module->elf;
}

static sp_error *load_symbols(struct module *module, size_t unused)
{
    (void)unused;
    struct elf_file *source = dwarf_source(module);
    TRY(symbols_add_elf(&module->symbols, module->elf));
    if (source == module->elf)
        source = module->mini_debug_file = find_mini_debug_info(module->elf);
    if (source)
        TRY(symbols_add_elf(&module->symbols, source));
    TRY(symbols_add_plt(&module->symbols, module->elf));
    symbols_sort(&module->symbols);
    return NULL;
}

static sp_error *load_frame_table(struct module *module, size_t which)
{
    if (which == 0)
        return frame_table_open(module->elf, ".eh_frame", &module->frame_tables[0]);
    struct elf_file *file =
        elf_section_named(module->elf, ".debug_frame") ? module->elf : dwarf_source(module);
    return frame_table_open(file, ".debug_frame", &module->frame_tables[1]);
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

sp_error *module_function(struct module *module, uint64_t address, struct symbol *function)
{
    TRY(module_symbol(module, address, function));
    if (function->name && function->is_sized)
        return NULL;
    /* A symbol without a size must not swallow the unnamed functions after it. */
    struct frame_table *table;
    TRY(module_frame_table(module, 0, &table));
    const struct range *entry = frame_table_function(table, address);
    if (entry && (!function->name || entry->start > function->start))
        *function = (struct symbol){.start = entry->start, .end = entry->end};
    return NULL;
}

static sp_error *load_debug_info(struct module *module)
{
    if (!module->elf || module->has_debug_info)
        return NULL;
    module->has_debug_info = true;
    pthread_mutex_lock(&module->loading);
    struct elf_file *source = dwarf_source(module);
    pthread_mutex_unlock(&module->loading);
    if (!elf_section_named(source, ".debug_info"))
        return NULL;
    return debug_info_open(source, module->elf->path, module->paths, &module->debug_info);
}

static sp_error *name_by_symbol(struct module *module, struct symbol function,
                                struct source_frame *frame)
{
    arena_reset(&module->arena);
    const char *name = !function.name               ? arena_printf(&module->arena, "%s+0x%" PRIx64,
                                                                   base_name(module->path), function.start)
                       : module->kind == MODULE_JIT ? function.name
                                                    : readable_name(&module->arena, function.name);
    TRY(allocated(name));
    frame->system_name = function.name ? function.name : "";
    return intern_copy(&module->names, name, &frame->name);
}

sp_error *module_symbolize(struct module *module, uint64_t address, source_frame_vec *frames)
{
    frames->count = 0;
    TRY(load_debug_info(module));
    if (module->debug_info)
        TRY(debug_info_find(module->debug_info, address, frames));
    vec_each (frame, frames)
        if (!frame->name && frame != vec_last(frames))
            frame->name = frame->system_name = "[inlined]";
    struct source_frame *outer = frames->count ? vec_last(frames) : NULL;
    /* A C++ function that is private to its unit has a linker's name only as a symbol. */
    if (outer && outer->name && !is_mangled(outer->system_name) && ends_with(outer->name, ")")) {
        struct symbol symbol;
        TRY(module_symbol(module, address, &symbol));
        outer->system_name = symbol.name ? symbol.name : outer->system_name;
        return NULL;
    }
    /* C libraries define a function under a private name, and export an alias such as malloc. */
    size_t underscores =
        outer && outer->name && !is_mangled(outer->system_name) ? strspn(outer->name, "_") : 0;
    if (outer && outer->name && underscores < 2 && !starts_with(outer->name, "_IO_"))
        return NULL;
    struct symbol function;
    TRY(module_function(module, address, &function));
    if (outer && outer->name &&
        (!function.name || is_mangled(function.name) || strspn(function.name, "_") >= underscores))
        return NULL;
    if (!outer && !function.end)
        return NULL;
    if (!outer)
        TRY(vec_push(frames, (struct source_frame){.file = ""}));
    function.start = function.end ? function.start : address;
    return name_by_symbol(module, function, vec_last(frames));
}

const char *module_problem(struct module *module)
{
    static const char *const absences[] = {
        [ABSENT_MISSING] = "was not found",
        [ABSENT_CHANGED] = "is not the build that was recorded, so it was not used",
        [ABSENT_DAMAGED] = "is damaged",
        [ABSENT_UNPROVEN] = "has no recorded build id",
    };
    const char *advised = module->absence == ABSENT_UNPROVEN
                              ? arena_printf(&module->arena, "%s%s", absences[ABSENT_UNPROVEN],
                                             search_advice(module->paths, "no-build-id"))
                              : NULL;
    if (advised)
        return advised;
    if (module->absence != ABSENT_NOT)
        return absences[module->absence];
    const char *problem = module->debug_info ? debug_info_problem(module->debug_info) : NULL;
    if (problem)
        return problem;
    if (*frame_table_fault(module->frame_tables[0]) || *frame_table_fault(module->frame_tables[1]))
        return "has damaged unwind tables";
    if (module->debug_file && module->debug_file->damaged)
        return "has a damaged debug file";
    return module->elf && module->elf->damaged ? "is damaged" : NULL;
}

#include "module.h"

#include "libsample/base/name_marks.h"
#include "libsample/binary/symbols/demangle.h"
#include "libsample/binary/symbols/scopes.h"

#include <md5.h>

enum { MAX_SHARED_NAMES = 8 }; /* keeps the name of folded code readable */

static sp_error *name_by_symbol(struct module *module, struct symbol function,
                                struct source_frame *frame)
{
    const char *name = function.name;
    if (!name)
        name =
            arena_printf(&module->arena, "%s+0x%" PRIx64, base_name(module->path), function.start);
    else
        name = readable_name(&module->arena, name);
    TRY(allocated(name));
    frame->system_name = function.name ? function.name : "";
    return intern_copy(&module->strings, name, &frame->name);
}

/* C libraries define a function under a private name, and export an alias such as malloc. */
static bool has_public_alias(const struct source_frame *frame, struct symbol function)
{
    size_t underscores = strspn(frame->name, "_");
    return !is_mangled(frame->system_name) &&
           (underscores >= 2 || starts_with(frame->name, "_IO_")) && function.name &&
           !is_mangled(function.name) && strspn(function.name, "_") < underscores;
}

static sp_error *name_shared_code(struct module *module, struct symbol function,
                                  struct source_frame *frame)
{
    SCOPED_MEMORY string_vec names = {0};
    SCOPED_TEXT all = {0};
    TRY(list_shared_names(&module->symbols, function, &module->arena, &names));
    for (size_t i = 0; i < MIN(names.count, (size_t)MAX_SHARED_NAMES); i++)
        text_printf(&all, "%s%s", i ? SHARED_CODE_MARK : "", names.items[i]);
    if (names.count > MAX_SHARED_NAMES)
        text_printf(&all, SHARED_CODE_MARK "[%zu more]", names.count - MAX_SHARED_NAMES);
    TRY(text_check(&all));
    return names.count ? intern_copy(&module->strings, text_string(&all), &frame->name) : NULL;
}

static sp_error *add_scope(struct module *module, struct symbol function, bool has_debug_name,
                           struct source_frame *frame)
{
    SCOPED_TEXT scope = {0};
    if (has_debug_name)
        add_pascal_scope(function.name, &scope);
    else
        TRY(add_file_scope(&module->symbols, function, &scope));
    TRY(text_check(&scope));
    if (!scope.chars.count)
        return NULL;
    const char *marked =
        arena_printf(&module->arena, "%s" SCOPE_MARK "%s", function.name, text_string(&scope));
    TRY(allocated(marked));
    return intern_copy(&module->strings, marked, &frame->system_name);
}

/* Completes or corrects the outermost frame from the symbols, or adds it if there is none. */
static sp_error *name_outer_frame(struct module *module, uint64_t address, source_frame_vec *frames)
{
    bool has_debug_name = frames->count && vec_last(frames)->name;
    struct symbol function;
    /* If debug data names the function, there is no need to find its bounds from the code. */
    TRY((has_debug_name ? module_symbol : module_function)(module, address, &function));
    if (!frames->count && !function.end)
        return NULL;
    if (!frames->count)
        TRY(vec_push(frames, (struct source_frame){.file = ""}));
    struct source_frame *outer = vec_last(frames);
    arena_reset(&module->arena);
    /* A C++ function with internal linkage has its mangled name only in the symbol table. */
    if (has_debug_name && !is_mangled(outer->system_name) && ends_with(outer->name, ")")) {
        outer->system_name = function.name ? function.name : outer->system_name;
    } else if (!has_debug_name || has_public_alias(outer, function)) {
        function.start = function.end ? function.start : address;
        TRY(name_by_symbol(module, function, outer));
    }
    if (!function.name || module->kind != MODULE_FILE || module->is_go)
        return NULL;
    TRY(name_shared_code(module, function, outer));
    return add_scope(module, function, has_debug_name, outer);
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

/* Replaces pointers into a mapped file, which can change, with pointers to copies. */
static sp_error *copy_strings(struct interner *strings, source_frame_vec *frames)
{
    vec_each (frame, frames) {
        const char **texts[] = {&frame->name, &frame->system_name, &frame->file};
        for (size_t i = 0; i < COUNT_OF(texts); i++)
            if (*texts[i])
                TRY(intern_copy(strings, *texts[i], texts[i]));
        if (!frame->md5)
            continue;
        uint32_t id;
        TRY(intern(strings, frame->md5, MD5_DIGEST_LENGTH, &id));
        frame->md5 = interned(strings, id);
    }
    return NULL;
}

struct frame_query {
    struct module *module;
    struct elf_file *source; /* set only on the first query */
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
    return copy_strings(&query->module->strings, query->frames);
}

static bool debug_data_is_intact(struct module *module)
{
    if (module->debug_info && !module->overwritten_debug_file)
        module->overwritten_debug_file = debug_info_overwritten_file(module->debug_info);
    return !module->overwritten_debug_file && !part_crash(module, PART_DEBUG_INFO);
}

/* The first check usually keeps libdwarf off an overwritten file; only the second is reliable. */
sp_error *module_debug_frames(struct module *module, uint64_t address, source_frame_vec *frames)
{
    struct frame_query query = {module, NULL, address, frames};
    frames->count = 0;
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
    return copy_strings(&query->module->strings, query->frames);
}

sp_error *module_symbolize(struct module *module, uint64_t address, source_frame_vec *frames)
{
    TRY(module_debug_frames(module, address, frames));
    if (!frames->count && module->is_go) {
        struct frame_query query = {module, NULL, address, frames};
        TRY(part_read(module, PART_IMAGE, read_go_frames, &query));
        if (!part_is_intact(module, PART_IMAGE, module->elf))
            frames->count = 0;
    }
    vec_each (frame, frames)
        if (!frame->name && frame != vec_last(frames))
            frame->name = frame->system_name = "[inlined]";
    return name_outer_frame(module, address, frames);
}

struct inlined_query {
    struct module *module;
    struct inlined_visitor visitor;
};

static sp_error *read_inlined(void *context)
{
    const struct inlined_query *query = context;
    return debug_info_visit_inlined(query->module->debug_info, query->visitor);
}

sp_error *module_visit_inlined(struct module *module, struct inlined_visitor visitor)
{
    SCOPED_MEMORY source_frame_vec frames = {0};
    TRY(module_debug_frames(module, 0, &frames)); /* opens the debug data */
    return module->debug_info && debug_data_is_intact(module)
               ? part_read(module, PART_DEBUG_INFO, read_inlined,
                           &(struct inlined_query){module, visitor})
               : NULL;
}

struct build_query {
    struct debug_info *info;
    uint64_t address;
    enum build_kind *kind;
};

static sp_error *read_build(void *context)
{
    const struct build_query *query = context;
    return debug_info_find_build(query->info, query->address, query->kind);
}

sp_error *module_build_kind(struct module *module, uint64_t address, enum build_kind *kind)
{
    SCOPED_MEMORY source_frame_vec frames = {0};
    *kind = BUILD_UNKNOWN;
    TRY(module_debug_frames(module, address, &frames));
    return frames.count ? part_read(module, PART_DEBUG_INFO, read_build,
                                    &(struct build_query){module->debug_info, address, kind})
                        : NULL;
}

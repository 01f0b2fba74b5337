/* The name that a function goes by, from what its debug data and its symbols say. */
#include "demangle.h"
#include "module_parts.h"
#include "scopes.h"

#include "libsample/base/name_marks.h"

enum { MOST_SHARED_NAMES = 8 };

static sp_error *name_by_symbol(struct module *module, struct symbol function,
                                struct source_frame *frame)
{
    const char *name = !function.name               ? arena_printf(&module->arena, "%s+0x%" PRIx64,
                                                                   base_name(module->path), function.start)
                       : module->kind == MODULE_JIT ? function.name
                                                    : readable_name(&module->arena, function.name);
    TRY(allocated(name));
    frame->system_name = function.name ? function.name : "";
    return intern_copy(&module->names, name, &frame->name);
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
    for (size_t i = 0; i < MIN(names.count, (size_t)MOST_SHARED_NAMES); i++)
        text_printf(&all, "%s%s", i ? SHARED_CODE_MARK : "", names.items[i]);
    if (names.count > MOST_SHARED_NAMES)
        text_printf(&all, SHARED_CODE_MARK "[%zu more]", names.count - MOST_SHARED_NAMES);
    TRY(text_check(&all));
    return names.count ? intern_copy(&module->names, text_string(&all), &frame->name) : NULL;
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
    return intern_copy(&module->names, marked, &frame->system_name);
}

sp_error *name_outer_frame(struct module *module, uint64_t address, source_frame_vec *frames)
{
    bool has_debug_name = frames->count && vec_last(frames)->name;
    struct symbol function;
    /* Debug data has said where the function is, so its code need not be read for that. */
    TRY((has_debug_name ? module_symbol : module_function)(module, address, &function));
    if (!frames->count && !function.end)
        return NULL;
    if (!frames->count)
        TRY(vec_push(frames, (struct source_frame){.file = ""}));
    struct source_frame *outer = vec_last(frames);
    arena_reset(&module->arena);
    /* A C++ function that is private to its unit has a linker's name only as a symbol. */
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

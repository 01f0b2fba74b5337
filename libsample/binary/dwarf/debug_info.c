#include "debug_info.h"

#include "die_ranges.h"
#include "line_table.h"
#include "names.h"
#include "single_units.h"
#include "split.h"
#include "units.h"

enum { MAX_NESTING = 256 }; /* bounds recursion on damaged data */

void debug_info_disable_allocation_tracking(void)
{
    dwarf_set_de_alloc_flag(0);
}

sp_error *debug_info_open(struct elf_file *file, const char *binary,
                          const struct search_paths *paths, struct debug_info **result)
{
    TRY(allocate(*result, 1));
    struct debug_info *info = *result;
    *info = (struct debug_info){.binary = binary, .paths = paths, .main.session.file = file};
    TRY(single_units_list(info));
    return info->single_ranges.count ? NULL : open_all_units(info);
}

void debug_info_free(struct debug_info *info)
{
    if (!info)
        return;
    debug_file_close(&info->main);
    while (info->extra_files) {
        struct debug_file *file = info->extra_files;
        info->extra_files = file->next;
        debug_file_close(file);
        free(file);
    }
    elf_file_release(&info->package);
    vec_free(&info->unit_ranges);
    vec_free(&info->single_ranges);
    keyed_free(&info->single_units);
    interner_free(&info->strings);
    arena_free(&info->arena);
    free(info);
}

const struct elf_file *debug_info_overwritten_file(struct debug_info *info)
{
    struct elf_file *files[] = {info->main.session.file, info->package};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (elf_file_was_overwritten(files[i]))
            return files[i];
    for (const struct debug_file *file = info->extra_files; file; file = file->next)
        if (file->owns_file && elf_file_was_overwritten(file->session.file))
            return file->session.file;
    return NULL;
}

const char *debug_info_problem(struct debug_info *info)
{
    const char *damage = info->main.session.damage;
    for (const struct debug_file *file = info->extra_files; file && !*damage; file = file->next)
        damage = file->session.damage;
    return info->problem || !*damage
               ? info->problem
               : arena_printf(&info->arena, "has damaged debug data (%s)", damage);
}

/* Offsets must increase: a sibling link into the children would double the walk at each level. */
static bool offset_increases(struct unit *unit, Dwarf_Die die, uint64_t *reached)
{
    bool is_new = die_offset(die) > *reached;
    if (is_new)
        *reached = die_offset(die);
    else
        session_record_error(&unit->owner->session, "DW_AT_sibling");
    return is_new;
}

/* Descends into functions and classes only if `deep`. */
static sp_error *list_functions(struct debug_info *info, struct unit *unit, Dwarf_Die parent,
                                int depth, bool deep, uint64_t *reached)
{
    die_each_child (die, &unit->owner->session, parent) {
        if (!offset_increases(unit, die, reached))
            break;
        unsigned tag = die_tag(die);
        if (depth == 0 && !deep)
            TRY(vec_push(&unit->top_level, die_offset(die)));
        if (tag == DW_TAG_subprogram) {
            size_t before = unit->function_ranges.count;
            TRY(die_ranges(info, unit, die, unit->functions.count, &unit->function_ranges));
            if (unit->function_ranges.count > before)
                TRY(vec_push(&unit->functions, (struct function_body){.die = die_offset(die)}));
        }
        if (depth < MAX_NESTING && (deep || tag == DW_TAG_namespace || tag == DW_TAG_module))
            TRY(list_functions(info, unit, die, depth + 1, deep, reached));
    }
    return NULL;
}

static sp_error *index_functions(struct debug_info *info, struct unit *unit, bool deep)
{
    SCOPED_DIE die = die_at(&unit->owner->session, unit->die);
    unit->searched_deep = deep;
    TRY(list_functions(info, unit, die, 0, deep, &(uint64_t){0}));
    ranges_sort(&unit->function_ranges);
    return NULL;
}

static sp_error *load_unit(struct debug_info *info, struct unit *unit)
{
    if (unit->contents)
        return NULL;
    unit->contents = unit;
    TRY(unit_read_lines(info, unit));
    struct unit *split = NULL;
    if (unit->is_skeleton)
        TRY(open_split_unit(info, unit, &split));
    if (split)
        unit->contents = split;
    return index_functions(info, unit->contents, false);
}

static sp_error *list_inlined(struct debug_info *info, struct unit *unit,
                              struct function_body *function, Dwarf_Die parent, uint32_t scope,
                              int depth, uint64_t *reached)
{
    die_each_child (die, &unit->owner->session, parent) {
        if (!offset_increases(unit, die, reached))
            break;
        unsigned tag = die_tag(die);
        uint32_t inner = scope;
        if (tag == DW_TAG_inlined_subroutine) {
            inner = (uint32_t)function->scopes.count;
            TRY(vec_push(&function->scopes,
                         (struct scope){.die = die_offset(die), .parent = scope}));
            TRY(die_ranges(info, unit, die, inner, &function->inlined));
        }
        if (depth < MAX_NESTING &&
            (tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block ||
             tag == DW_TAG_try_block || tag == DW_TAG_catch_block))
            TRY(list_inlined(info, unit, function, die, inner, depth + 1, reached));
    }
    return NULL;
}

static sp_error *load_scopes(struct debug_info *info, struct unit *unit,
                             struct function_body *function)
{
    if (function->scopes.count)
        return NULL;
    SCOPED_DIE die = die_at(&unit->owner->session, function->die);
    TRY(vec_push(&function->scopes, (struct scope){.die = function->die, .parent = NO_ID}));
    return list_inlined(info, unit, function, die, 0, 0, &(uint64_t){0});
}

static sp_error *find_function(struct debug_info *info, struct unit *unit, uint64_t address,
                               struct function_body **found)
{
    const struct range *range = ranges_find(&unit->function_ranges, address);
    if (!range && !unit->searched_deep) {
        TRY(index_functions(info, unit, true));
        range = ranges_find(&unit->function_ranges, address);
    }
    *found = range ? &unit->functions.items[range->value] : NULL;
    return *found ? load_scopes(info, unit, *found) : NULL;
}

static uint32_t innermost_scope(const struct function_body *function, uint64_t address)
{
    for (size_t i = function->inlined.count; i-- > 0;)
        if (address >= function->inlined.items[i].start && address < function->inlined.items[i].end)
            return (uint32_t)function->inlined.items[i].value;
    return 0;
}

static sp_error *describe_scope(struct debug_info *info, struct unit *unit, struct scope *scope)
{
    if (scope->name)
        return NULL;
    SCOPED_DIE die = die_at(&unit->owner->session, scope->die);
    scope->call_file =
        die_has(die, DW_AT_call_file) ? (uint32_t)die_number(die, DW_AT_call_file) : NO_ID;
    scope->call_line = (uint32_t)die_number(die, DW_AT_call_line);
    scope->call_discriminator = (uint32_t)die_number(die, DW_AT_GNU_discriminator);
    return function_name_of(info, (struct die_ref){unit, scope->die}, &scope->name);
}

static sp_error *find_unit(struct debug_info *info, uint64_t address, struct unit **unit)
{
    TRY(single_unit_at(info, address, unit));
    if (*unit || is_plt_section(elf_section_at(info->main.session.file, address)))
        return NULL;
    TRY(open_all_units(info));
    const struct range *range = ranges_find(&info->unit_ranges, address);
    *unit = range ? &info->main.units.items[range->value] : NULL;
    return NULL;
}

sp_error *debug_info_find(struct debug_info *info, uint64_t address, source_frame_vec *frames)
{
    struct unit *unit = NULL;
    TRY(find_unit(info, address, &unit));
    if (!unit)
        return NULL;
    struct function_body *function;
    TRY(load_unit(info, unit));
    TRY(find_function(info, unit->contents, address, &function));
    const struct line_row *row = unit_find_line(unit, address);
    uint32_t line = row ? row->line : 0, discriminator = row ? row->discriminator : 0;
    struct source_file file;
    TRY(unit_file(info, unit, row ? row->file : NO_ID, &file));
    struct source_frame unnamed = {.file = file.path, .line = line, .md5 = file.md5};
    if (!function)
        return row ? vec_push(frames, unnamed) : NULL;
    for (uint32_t at = innermost_scope(function, address); at != NO_ID;) {
        struct scope *scope = &function->scopes.items[at];
        TRY(describe_scope(info, unit->contents, scope));
        const struct function_name *name = scope->name;
        const char *path = *file.path || !name->file ? file.path : name->file;
        uint32_t start_line = name->file == path ? name->line : 0;
        TRY(vec_push(frames,
                     (struct source_frame){name->name, name->system_name, path, line, start_line,
                                           .md5 = file.md5, .declared_line = name->line,
                                           .discriminator = discriminator}));
        line = scope->call_line;
        discriminator = scope->call_discriminator;
        TRY(unit_file(info, unit, scope->call_file, &file));
        at = scope->parent;
    }
    return NULL;
}

sp_error *debug_info_find_build(struct debug_info *info, uint64_t address, enum build_kind *kind)
{
    struct unit *unit = NULL;
    TRY(find_unit(info, address, &unit));
    if (!unit)
        return NULL;
    TRY(load_unit(info, unit));
    SCOPED_DIE die = die_at(&unit->contents->owner->session, unit->contents->die);
    const char *producer = die_string(info, unit->contents, die, DW_AT_producer) ?: "";
    *kind = !strstr(producer, "clang") ? BUILD_BY_OTHER
            : unit->has_discriminators ? BUILD_FOR_PROFILING
                                       : BUILD_BY_CLANG;
    return NULL;
}

static sp_error *visit_function(struct debug_info *info, struct unit *unit,
                                struct function_body *function, struct inlined_visitor visitor)
{
    TRY(load_scopes(info, unit, function));
    for (size_t i = 1; i < function->scopes.count; i++) {
        struct scope *host = function->scopes.items, *scope = &function->scopes.items[i];
        TRY(describe_scope(info, unit, host));
        TRY(describe_scope(info, unit, scope));
        /* gcc splits a function and inlines the part again, as a call from its first line. */
        bool is_own_part = scope->name == host->name && scope->call_line == host->name->line;
        if (!is_own_part && scope->name->name && host->name->name)
            TRY(visitor.visit(visitor.context, scope->name->name, host->name->name));
    }
    return NULL;
}

sp_error *debug_info_visit_inlined(struct debug_info *info, struct inlined_visitor visitor)
{
    TRY(open_all_units(info));
    vec_each (unit, &info->main.units) {
        TRY(load_unit(info, unit));
        vec_each (function, &unit->contents->functions)
            TRY(visit_function(info, unit->contents, function, visitor));
    }
    return NULL;
}

/* What kept a module's names and stacks from being whole, in words. */
#include "module_parts.h"

#define OVERWRITTEN "was overwritten while in use, and was not read after that"

static const char *const absences[] = {
    [ABSENT_MISSING] = "was not found",
    [ABSENT_CHANGED] = "is not the build that was recorded, so it was not used",
    [ABSENT_DAMAGED] = "is damaged",
    [ABSENT_UNPROVEN] = "has no recorded build id",
};

static const char *of_debug_file(struct module *module, const char *path, const char *problem)
{
    return arena_printf(&module->arena, "has a debug file, %s, that %s", path, problem) ?: problem;
}

/* Takes no new look: a change after the last read has cost nothing. */
static const char *overwriting(struct module *module)
{
    if (module->elf && file_watch_saw_change(&module->elf->watch))
        return OVERWRITTEN;
    const struct elf_file *file =
        module->debug_file && file_watch_saw_change(&module->debug_file->watch)
            ? module->debug_file
            : module->overwritten_debug_file;
    return file ? of_debug_file(module, file->path, OVERWRITTEN) : NULL;
}

static const char *crash(struct module *module)
{
    static const char *const readers[PART_COUNT] = {
        [PART_IMAGE] = "the reader of its code",
        [PART_DEBUG_SEARCH] = "the search for its debug file",
        [PART_SYMBOLS] = "libelf with its symbols",
        [PART_FRAME_TABLES] = "libdwarf with its unwind tables",
        [PART_VARIABLES] = "libelf with its variables",
        [PART_DEBUG_INFO] = "libdwarf with its debug data",
    };
    for (enum module_part part = 0; part < PART_COUNT; part++) {
        if (!part_crash(module, part))
            continue;
        bool is_separate = part == PART_DEBUG_INFO && module->debug_file;
        return arena_printf(&module->arena, "crashed %s%s%s (%s)", readers[part],
                            is_separate ? " in " : "", is_separate ? module->debug_file->path : "",
                            crash_name(part_crash(module, part)))
                   ?: "crashed its reader";
    }
    return NULL;
}

static const char *misfit(struct module *module)
{
    const struct misfit *file = &module->debug_misfit;
    return file->path && !module->debug_file
               ? of_debug_file(module, file->path, absences[file->absence])
               : NULL;
}

const char *module_problem(struct module *module)
{
    const char *advised = module->absence == ABSENT_UNPROVEN
                              ? arena_printf(&module->arena, "%s%s", absences[ABSENT_UNPROVEN],
                                             search_advice(module->paths, "no-build-id"))
                              : NULL;
    if (advised)
        return advised;
    if (module->absence != ABSENT_NOT)
        return absences[module->absence];
    const char *problem = overwriting(module) ?: crash(module) ?: misfit(module);
    if (!problem && module->debug_info)
        problem = debug_info_problem(module->debug_info);
    if (!problem && !module->debug_info)
        problem = module->go_table.problem;
    if (problem)
        return problem;
    if (*frame_table_fault(module->frame_tables[0]) || *frame_table_fault(module->frame_tables[1]))
        return "has damaged unwind tables";
    if (module->debug_file && module->debug_file->damaged)
        return "has a damaged debug file";
    return module->elf && module->elf->damaged ? "is damaged" : NULL;
}

bool module_has_crashed(const struct module *module)
{
    for (enum module_part part = 0; part < PART_COUNT; part++)
        if (part_crash(module, part))
            return true;
    return false;
}

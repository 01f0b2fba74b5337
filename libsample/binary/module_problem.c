#include "module.h"

#define OVERWRITTEN "was overwritten while in use, and was not read after that"

static const char *const absences[] = {
    [ABSENT_MISSING] = "was not found",
    [ABSENT_CHANGED] = "is not the build that was recorded, so it was not used",
    [ABSENT_DAMAGED] = "is damaged",
    [ABSENT_NO_BUILD_ID] = "has no recorded build id",
};

static const char *describe_debug_file(struct module *module, const char *path, const char *problem)
{
    return arena_printf(&module->arena, "has a debug file, %s, that %s", path, problem) ?: problem;
}

/* Uses the results of earlier checks: a change after the last read is harmless. */
static const char *describe_overwriting(struct module *module)
{
    if (module->elf && file_watch_saw_change(&module->elf->watch))
        return OVERWRITTEN;
    const struct elf_file *file =
        module->debug_file && file_watch_saw_change(&module->debug_file->watch)
            ? module->debug_file
            : module->overwritten_debug_file;
    return file ? describe_debug_file(module, file->path, OVERWRITTEN) : NULL;
}

static const char *describe_crash(struct module *module)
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
        return arena_printf(&module->arena, "crashed %s%s%s (SIG%s)", readers[part],
                            is_separate ? " in " : "", is_separate ? module->debug_file->path : "",
                            sigabbrev_np(part_crash(module, part)))
                   ?: "crashed its reader";
    }
    return NULL;
}

const char *module_problem(struct module *module)
{
    const char *absence = absences[module->absence];
    if (module->absence == ABSENT_NO_BUILD_ID) {
        const char *advice = search_advice(module->paths, "no-build-id");
        return arena_printf(&module->arena, "%s%s", absence, advice) ?: absence;
    }
    if (absence)
        return absence;
    const struct rejected_file *rejected = &module->rejected_debug_file;
    const char *problem = describe_overwriting(module) ?: describe_crash(module);
    if (!problem && rejected->path && !module->debug_file)
        problem = describe_debug_file(module, rejected->path, absences[rejected->absence]);
    if (!problem)
        problem =
            module->debug_info ? debug_info_problem(module->debug_info) : module->go_table.problem;
    if (problem)
        return problem;
    if (*frame_table_error(module->frame_tables[EH_FRAME]) ||
        *frame_table_error(module->frame_tables[DEBUG_FRAME]))
        return "has damaged unwind tables";
    if (module->debug_file && module->debug_file->damaged)
        return "has a damaged debug file";
    return module->elf && module->elf->damaged ? "is damaged" : NULL;
}

/* A unit's line table and its file names. */
#include "units.h"

#include "libsample/base/path.h"

static struct line_program program_of(const struct unit *unit, Dwarf_Die die)
{
    struct elf_file *file = unit->owner->session.file;
    uint64_t offset = die_has(die, DW_AT_stmt_list) ? die_number(die, DW_AT_stmt_list) : UINT64_MAX;
    return line_program_open(
        cursor_at(elf_bytes_named(file, ".debug_line"), offset, file->big_endian));
}

static sp_error *read_files(struct debug_info *info, struct unit *unit)
{
    if (unit->has_files)
        return NULL;
    unit->has_files = true;
    struct session *session = &unit->owner->session;
    SCOPED_DIE die = die_at(session, unit->die);
    const char *folder = die_string(info, unit, die, DW_AT_comp_dir);
    unit->folder = folder ? folder : "";
    if (!die_has(die, DW_AT_stmt_list))
        return NULL;
    struct line_program program = program_of(unit, die);
    TRY(line_program_files(&program, session->file, unit));
    if (program.lists.failed)
        session_note_fault(session, ".debug_line");
    return NULL;
}

/* A relative compilation folder may be folder 0 too, and must not come twice. */
static bool is_under(const char *path, const char *folder)
{
    return starts_with(path, folder) && path[strlen(folder)] == '/';
}

static sp_error *complete_path(struct debug_info *info, const struct unit *unit,
                               struct source_file *file)
{
    SCOPED(arena_free) struct arena arena = {0};
    char tidy[PATH_MAX];
    const char *path = file->path, *folder = TAKE(file->folder);
    if (*path && *path != '/' && *folder)
        TRY(allocated(path = arena_printf(&arena, "%s/%s", folder, path)));
    if (*path && *path != '/' && *unit->folder && !is_under(path, unit->folder))
        TRY(allocated(path = arena_printf(&arena, "%s/%s", unit->folder, path)));
    return intern_copy(&info->strings, path_tidy(path, tidy), &file->path);
}

sp_error *unit_file(struct debug_info *info, struct unit *unit, uint64_t number,
                    struct source_file *file)
{
    unit = unit->skeleton ? unit->skeleton : unit;
    TRY(read_files(info, unit));
    if (number >= unit->files.count) {
        *file = (struct source_file){.path = ""};
        return NULL;
    }
    struct source_file *entry = &unit->files.items[number];
    if (entry->folder)
        TRY(complete_path(info, unit, entry));
    *file = *entry;
    return NULL;
}

sp_error *unit_read_lines(struct debug_info *info, struct unit *unit)
{
    TRY(read_files(info, unit));
    struct session *session = &unit->owner->session;
    SCOPED_DIE die = die_at(session, unit->die);
    if (!die_has(die, DW_AT_stmt_list))
        return NULL;
    struct line_program program = program_of(unit, die);
    TRY(line_program_run(&program, session->file, unit));
    if (program.code.failed)
        session_note_fault(session, ".debug_line");
    return NULL;
}

const struct line_row *unit_find_line(const struct unit *unit, uint64_t address)
{
    const struct range *sequence = ranges_find(&unit->sequences, address);
    if (!sequence)
        return NULL;
    const struct line_row *rows = unit->rows.items + (sequence->value >> 32);
    size_t end = upper_bound(rows, (uint32_t)sequence->value, sizeof *rows, 0, address);
    return end ? &rows[end - 1] : NULL;
}

/* A unit's line table and its file names. */
#include "units.h"

#include "libsample/base/path.h"

enum { MD5_SIZE = 16 };

static struct line_program program_of(const struct unit *unit, Dwarf_Die die)
{
    struct elf_file *file = unit->owner->session.file;
    uint64_t offset = die_has(die, DW_AT_stmt_list) ? die_number(die, DW_AT_stmt_list) : UINT64_MAX;
    return line_program_open(
        cursor_at(elf_bytes_named(file, ".debug_line"), offset, file->big_endian));
}

static sp_error *add_file(struct debug_info *info, struct unit *unit, const char *name)
{
    struct source_file file = {.path = arena_string(&info->arena, name)};
    TRY(allocated(file.path));
    return vec_push(&unit->files, file);
}

/* libdwarf puts a relative compilation folder before folder 0, which is that folder already. */
static const char *without_repeat(const char *path, const char *folder)
{
    size_t length = folder && *folder != '/' ? strlen(folder) : 0;
    bool repeats = length && starts_with(path, folder) && path[length] == '/' &&
                   starts_with(path + length + 1, folder) && path[2 * length + 1] == '/';
    return repeats ? path + length + 1 : path;
}

static sp_error *read_files(struct debug_info *info, struct unit *unit)
{
    if (unit->has_files)
        return NULL;
    unit->has_files = true;
    struct session *session = &unit->owner->session;
    SCOPED_DIE die = die_at(session, unit->die);
    char **names;
    Dwarf_Signed count;
    if (!die_has(die, DW_AT_stmt_list) ||
        EXCLUSIVELY(dwarf_srcfiles(die, &names, &count, NULL)) != DW_DLV_OK)
        return NULL;
    /* File numbers start at 0 in a version 5 table, and at 1 before. */
    sp_error *error = program_of(unit, die).version >= 5 ? NULL : add_file(info, unit, "");
    const char *folder = die_string(info, die, DW_AT_comp_dir);
    for (Dwarf_Signed i = 0; i < count; i++) {
        error = error ? error : add_file(info, unit, without_repeat(names[i], folder));
        dwarf_dealloc(session->debug, names[i], DW_DLA_STRING);
    }
    dwarf_dealloc(session->debug, names, DW_DLA_LIST);
    return error;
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
    if (!entry->is_tidy) {
        char tidy[PATH_MAX];
        TRY(intern_copy(&info->strings, path_tidy(entry->path, tidy), &entry->path));
        entry->is_tidy = true;
    }
    *file = *entry;
    return NULL;
}

static sp_error *read_checksums(struct debug_info *info, struct unit *unit,
                                Dwarf_Line_Context context)
{
    for (size_t i = 0; i < unit->files.count; i++) {
        const char *name;
        Dwarf_Unsigned folder, time, size;
        Dwarf_Form_Data16 *md5 = NULL;
        if (dwarf_srclines_files_data_b(context, (Dwarf_Signed)i, &name, &folder, &time, &size,
                                        &md5, NULL) == DW_DLV_OK &&
            md5)
            TRY(allocated(unit->files.items[i].md5 = arena_copy(&info->arena, md5, MD5_SIZE)));
    }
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
    Dwarf_Unsigned version;
    Dwarf_Small table_count;
    Dwarf_Line_Context context;
    if (!program.may_have_checksums || program.code.failed ||
        EXCLUSIVELY(dwarf_srclines_b(die, &version, &table_count, &context, NULL)) != DW_DLV_OK)
        return NULL;
    sp_error *error = read_checksums(info, unit, context);
    dwarf_srclines_dealloc_b(context);
    return error;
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

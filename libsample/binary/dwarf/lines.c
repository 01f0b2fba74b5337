/* A unit's line table and its file names. */
#include "units.h"

#include "libsample/base/path.h"

enum { MD5_SIZE = 16 };

/* File numbers start at 0 in a version 5 line table, and at 1 before. */
static bool counts_files_from_zero(const struct unit *unit, Dwarf_Die die)
{
    struct elf_file *file = unit->owner->session.file;
    struct cursor in = cursor_at(elf_bytes_named(file, ".debug_line"),
                                 die_number(die, DW_AT_stmt_list), file->big_endian);
    if (cursor_u32(&in) == UINT32_MAX)
        cursor_u64(&in);
    return cursor_u16(&in) >= 5;
}

static sp_error *add_file(struct debug_info *info, struct unit *unit, const char *name)
{
    struct source_file file = {.path = arena_string(&info->arena, name)};
    TRY(allocated(file.path));
    return vec_push(&unit->files, file);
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
    if (!die_has(die, DW_AT_stmt_list) || dwarf_srcfiles(die, &names, &count, NULL) != DW_DLV_OK)
        return NULL;
    sp_error *error = counts_files_from_zero(unit, die) ? NULL : add_file(info, unit, "");
    for (Dwarf_Signed i = 0; i < count; i++) {
        error = error ? error : add_file(info, unit, names[i]);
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

static sp_error *read_rows(const struct elf_file *file, struct unit *unit, Dwarf_Line *lines,
                           size_t count)
{
    size_t first = 0;
    for (size_t i = 0; i < count; i++) {
        Dwarf_Addr address = 0;
        Dwarf_Unsigned number = 0, line = 0;
        Dwarf_Bool ends = false;
        dwarf_lineaddr(lines[i], &address, NULL);
        dwarf_lineendsequence(lines[i], &ends, NULL);
        /* Of several rows for one address, the last describes the instruction. */
        if (unit->rows.count > first && vec_last(&unit->rows)->address == address)
            unit->rows.count--;
        if (!ends) {
            dwarf_line_srcfileno(lines[i], &number, NULL);
            dwarf_lineno(lines[i], &line, NULL);
            TRY(vec_push(&unit->rows,
                         (struct line_row){address, (uint32_t)number, (uint32_t)line}));
        } else if (unit->rows.count > first && elf_is_code(file, unit->rows.items[first].address)) {
            uint64_t rows = id_pair((uint32_t)first, (uint32_t)(unit->rows.count - first));
            TRY(vec_push(&unit->sequences,
                         (struct range){unit->rows.items[first].address, address, rows, 0}));
            first = unit->rows.count;
        } else {
            unit->rows.count = first;
        }
    }
    ranges_sort(&unit->sequences);
    return NULL;
}

sp_error *unit_read_lines(struct debug_info *info, struct unit *unit)
{
    TRY(read_files(info, unit));
    struct session *session = &unit->owner->session;
    SCOPED_DIE die = die_at(session, unit->die);
    Dwarf_Unsigned version;
    Dwarf_Small table_count;
    Dwarf_Line_Context context;
    if (!die || dwarf_srclines_b(die, &version, &table_count, &context, NULL) != DW_DLV_OK)
        return NULL;
    Dwarf_Line *lines;
    Dwarf_Signed count;
    sp_error *error = version >= 5 ? read_checksums(info, unit, context) : NULL;
    if (!error && dwarf_srclines_from_linecontext(context, &lines, &count, NULL) == DW_DLV_OK)
        error = read_rows(session->file, unit, lines, (size_t)count);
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

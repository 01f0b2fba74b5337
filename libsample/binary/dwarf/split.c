#include "split.h"

#include "units.h"

#include "libsample/base/path.h"

/* A package's columns, by DW_SECT_ number. Range lists are column 8 from version 5 on. */
static const char *const column_names[] = {
    [1] = ".debug_info.dwo",
    [3] = ".debug_abbrev.dwo",
    [6] = ".debug_str_offsets.dwo",
    [8] = ".debug_rnglists.dwo",
};
enum { RANGE_LISTS = 8 };

struct slice {
    uint64_t offset, size;
};

static bool find_in_package(struct elf_file *package, uint64_t id,
                            struct slice slices[COUNT_OF(column_names)])
{
    struct cursor in = elf_cursor(package, ".debug_cu_index", 0);
    bool is_gnu = cursor_u32(&in) == 2;
    uint32_t columns = cursor_u32(&in), rows = cursor_u32(&in), slots = cursor_u32(&in), row = 0;
    struct cursor ids = cursor_split(&in, slots * UINT64_C(8)),
                  row_numbers = cursor_split(&in, slots * UINT64_C(4));
    while (!row && row_numbers.left) {
        uint32_t number = cursor_u32(&row_numbers);
        row = cursor_u64(&ids) == id ? number : 0;
    }
    size_t row_size = (size_t)columns * 4;
    struct cursor kinds = cursor_split(&in, row_size), offsets = in, sizes = in;
    cursor_take_array(&offsets, row - 1, row_size);
    cursor_take_array(&sizes, (uint64_t)rows + row - 1, row_size);
    while (kinds.left) {
        uint32_t kind = cursor_u32(&kinds);
        struct slice slice = {.offset = cursor_u32(&offsets)};
        slice.size = cursor_u32(&sizes);
        if (kind < COUNT_OF(column_names) && !(is_gnu && kind == RANGE_LISTS))
            slices[kind] = slice;
    }
    return row && !sizes.failed;
}

/* With `slices`, `elf` is the package. Without, this takes ownership of `elf`. */
static sp_error *open_unit_in(struct debug_info *info, struct elf_file *elf,
                              const struct slice *slices, struct unit *skeleton,
                              struct unit **split)
{
    struct debug_file *file;
    sp_error *error = allocate(file, 1);
    if (error && !slices)
        elf_file_release(&elf);
    TRY(error);
    *file =
        (struct debug_file){.session.file = elf, .owns_file = !slices, .next = info->extra_files};
    info->extra_files = file;
    session_expose(&file->session, ".debug_str.dwo");
    for (size_t i = 0; i < COUNT_OF(column_names); i++) {
        struct session_section *section =
            column_names[i] ? session_expose(&file->session, column_names[i]) : NULL;
        if (section && slices) {
            section->offset = slices[i].offset;
            section->size = slices[i].size;
        }
        if (section && i == RANGE_LISTS) {
            file->range_lists = session_bytes(&file->session, section);
            file->session.section_count--;
        }
    }
    if (session_open(&file->session))
        TRY(debug_file_read_units(file));
    vec_each (unit, &file->units)
        if (unit->split_id == skeleton->split_id) {
            unit->skeleton = skeleton;
            *split = unit;
        }
    return NULL;
}

static sp_error *try_dwo(struct debug_info *info, const char *path, struct unit *skeleton,
                         struct unit **split)
{
    struct elf_file *elf = NULL;
    return !*split && succeeded(elf_file_open(path, &elf))
               ? open_unit_in(info, elf, NULL, skeleton, split)
               : NULL;
}

sp_error *open_split_unit(struct debug_info *info, struct unit *skeleton, struct unit **split)
{
    if (!info->searched_package)
        info->package =
            find_dwarf_package(info->paths, info->binary, info->main.session.file->path);
    info->searched_package = true;
    struct slice slices[COUNT_OF(column_names)] = {0};
    if (info->package && find_in_package(info->package, skeleton->split_id, slices))
        TRY(open_unit_in(info, info->package, slices, skeleton, split));

    SCOPED_DIE die = die_at(&skeleton->owner->session, skeleton->die);
    Dwarf_Half attribute = skeleton->version >= 5 ? DW_AT_dwo_name : DW_AT_GNU_dwo_name;
    const char *name = die_string(info, skeleton, die, attribute) ?: "";
    const char *dir = die_string(info, skeleton, die, DW_AT_comp_dir);
    dir = dir && name[0] != '/' ? dir : "";
    char path[PATH_MAX];
    if (info->paths->sysroot && path_format(path, "%s/%s/%s", info->paths->sysroot, dir, name))
        TRY(try_dwo(info, path, skeleton, split));
    if (path_format(path, "%s/%s", dir, name))
        TRY(try_dwo(info, path, skeleton, split));
    if (path_format(path, "%.*s%s", folder_length(info->binary), info->binary, base_name(name)))
        TRY(try_dwo(info, path, skeleton, split));
    vec_each (debug_dir, &info->paths->debug_dirs)
        if (path_format(path, "%s/%s", *debug_dir, base_name(name)))
            TRY(try_dwo(info, path, skeleton, split));
    if (*split || info->problem)
        return NULL;
    return allocated(info->problem =
                         arena_printf(&info->arena, NEEDS_FILE ", for its inlined calls", name));
}

#include "single_units.h"

#include "units.h"

/* With few units in the file, or many in use, one session for all of them is cheaper. */
enum { MIN_UNITS_IN_FILE = 50, MAX_SINGLE_UNITS = 100 };
enum { RANGES_VERSION = 2, OFFSET_SIZE = 4 };

/* An unusual table sets *unit_count to 0, which disables the fast path. */
static sp_error *read_address_ranges(struct elf_file *file, range_vec *ranges, size_t *unit_count)
{
    struct cursor all = elf_cursor(file, ".debug_aranges", 0);
    for (; all.left; ++*unit_count) {
        struct cursor in = cursor_split(&all, cursor_u32(&all));
        uint16_t version = cursor_u16(&in);
        uint64_t unit = cursor_u32(&in);
        uint8_t address_size = cursor_u8(&in), segment_size = cursor_u8(&in);
        cursor_take(&in, OFFSET_SIZE); /* padding */
        if (in.failed || version != RANGES_VERSION || address_size != 8 || segment_size) {
            *unit_count = 0;
            return NULL;
        }
        while (in.left) {
            uint64_t start = cursor_u64(&in), size = cursor_u64(&in);
            if (size && elf_is_code(file, start))
                TRY(vec_push(ranges, (struct range){start, start + size, unit, 0}));
        }
    }
    return NULL;
}

sp_error *single_units_list(struct debug_info *info)
{
    struct elf_file *file = info->main.session.file;
    size_t unit_count = 0;
    if (!elf_section_named(file, ".gnu_debugaltlink") && !elf_section_named(file, ".debug_sup"))
        TRY(read_address_ranges(file, &info->single_ranges, &unit_count));
    if (unit_count < MIN_UNITS_IN_FILE)
        vec_free(&info->single_ranges);
    ranges_sort(&info->single_ranges);
    return NULL;
}

static sp_error *open_single_unit(struct debug_info *info, uint64_t offset)
{
    struct elf_file *elf = info->main.session.file;
    struct cursor in = elf_cursor(elf, ".debug_info", offset);
    struct bytes body = cursor_take(&in, cursor_u32(&in));
    struct debug_file *file;
    if (in.failed)
        return NULL;
    TRY(allocate(file, 1));
    *file = (struct debug_file){.session.file = elf, .is_single = true, .next = info->extra_files};
    info->extra_files = file;
    TRY(debug_file_open(file, offset, OFFSET_SIZE + body.size));
    if (!file->units.count)
        return NULL;
    SCOPED_MEMORY range_vec own = {0};
    TRY(unit_read_ranges(info, file->units.items, 0, &own));
    return keyed_add(&info->single_units, offset, file->units.items);
}

sp_error *single_unit_at(struct debug_info *info, uint64_t address, struct unit **unit)
{
    const struct range *range = ranges_find(&info->single_ranges, address);
    if (!range)
        return NULL;
    if (!keyed_find(&info->single_units, range->value) && !info->has_all_units &&
        info->single_units.count < MAX_SINGLE_UNITS)
        TRY(open_single_unit(info, range->value));
    struct unit **found = keyed_find(&info->single_units, range->value);
    *unit = found ? *found : NULL;
    return NULL;
}

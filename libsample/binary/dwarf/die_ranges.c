#include "die_ranges.h"

struct range_reader {
    struct elf_file *file; /* the main one, which has the address table */
    const struct unit *unit, *skeleton;
    uint64_t value;
    range_vec *ranges;
};

static uint64_t indexed_address(const struct range_reader *reader, uint64_t index)
{
    uint8_t size = reader->unit->address_size;
    struct cursor in = elf_cursor(reader->file, ".debug_addr", reader->skeleton->address_base);
    cursor_take_array(&in, index, size);
    return cursor_uint(&in, size);
}

static bool is_indexed_address(Dwarf_Half form)
{
    return form == DW_FORM_addrx || form == DW_FORM_GNU_addr_index ||
           (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4);
}

static uint64_t address_of(const struct range_reader *reader, Dwarf_Attribute attribute,
                           Dwarf_Half form)
{
    Dwarf_Unsigned value;
    if (is_indexed_address(form))
        return dwarf_get_debug_addr_index(attribute, &value, NULL) == DW_DLV_OK
                   ? indexed_address(reader, value)
                   : 0;
    return form == DW_FORM_addr && dwarf_formaddr(attribute, &value, NULL) == DW_DLV_OK ? value : 0;
}

static sp_error *add(const struct range_reader *reader, uint64_t start, uint64_t end)
{
    if (start >= end || !elf_is_code(reader->file, start))
        return NULL;
    return vec_push(reader->ranges, (struct range){start, end, reader->value, 0});
}

static sp_error *read_old_list(const struct range_reader *reader, uint64_t offset)
{
    uint8_t size = reader->unit->address_size;
    uint64_t base = reader->skeleton->base_address, selects_base = UINT64_MAX >> (64 - 8 * size);
    if (reader->unit->skeleton)
        offset += reader->skeleton->old_ranges_base;
    struct cursor in = elf_cursor(reader->file, ".debug_ranges", offset);
    for (;;) {
        uint64_t start = cursor_uint(&in, size), end = cursor_uint(&in, size);
        if (!start && !end)
            return NULL;
        if (start == selects_base)
            base = end;
        else
            TRY(add(reader, base + start, base + end));
    }
}

static sp_error *read_list(const struct range_reader *reader, struct cursor in)
{
    uint8_t size = reader->unit->address_size;
    uint64_t base = reader->skeleton->base_address;
    bool base_is_dropped_code = false;
    for (uint8_t kind;
         (kind = cursor_u8(&in)) != DW_RLE_end_of_list && kind <= DW_RLE_start_length;) {
        uint64_t start = kind <= DW_RLE_startx_length ? indexed_address(reader, cursor_varint(&in))
                         : kind == DW_RLE_offset_pair ? base + cursor_varint(&in)
                                                      : cursor_uint(&in, size);
        if (kind == DW_RLE_base_addressx || kind == DW_RLE_base_address) {
            base = start;
            base_is_dropped_code = !elf_is_code(reader->file, base);
            continue;
        }
        uint64_t end = kind == DW_RLE_startx_endx ? indexed_address(reader, cursor_varint(&in))
                       : kind == DW_RLE_start_end
                           ? cursor_uint(&in, size)
                           : (kind == DW_RLE_offset_pair ? base : start) + cursor_varint(&in);
        if (kind != DW_RLE_offset_pair || !base_is_dropped_code)
            TRY(add(reader, start, end));
    }
    return NULL;
}

static sp_error *read_ranges(const struct range_reader *reader, uint64_t number, Dwarf_Half form)
{
    const struct unit *unit = reader->unit;
    if (unit->version < 5)
        return read_old_list(reader, number);
    bool big_endian = reader->file->big_endian;
    if (form == DW_FORM_rnglistx) {
        /* A split unit's offsets follow the header of its one table. */
        uint64_t base =
            unit->skeleton ? (unit->offset_size == 8 ? 20 : 12) : unit->range_lists_base;
        struct cursor offsets = cursor_at(unit->owner->range_lists, base, big_endian);
        cursor_take_array(&offsets, number, unit->offset_size);
        number = base + cursor_uint(&offsets, unit->offset_size);
        if (offsets.failed)
            return NULL;
    }
    return read_list(reader, cursor_at(unit->owner->range_lists, number, big_endian));
}

uint64_t die_low_pc(struct debug_info *info, const struct unit *unit, Dwarf_Die die)
{
    struct range_reader reader = {info->main.session.file, unit,
                                  .skeleton = unit->skeleton ?: unit};
    Dwarf_Half form;
    SCOPED_ATTRIBUTE low = die_attribute(die, DW_AT_low_pc, &form);
    return address_of(&reader, low, form);
}

sp_error *die_ranges(struct debug_info *info, const struct unit *unit, Dwarf_Die die,
                     uint64_t value, range_vec *ranges)
{
    struct range_reader reader = {info->main.session.file, unit, unit->skeleton ?: unit, value,
                                  ranges};
    Dwarf_Half form;
    SCOPED_ATTRIBUTE list = die_attribute(die, DW_AT_ranges, &form);
    if (list)
        return read_ranges(&reader, attribute_number(list, form), form);
    SCOPED_ATTRIBUTE high = die_attribute(die, DW_AT_high_pc, &form);
    if (!high)
        return NULL;
    uint64_t start = die_low_pc(info, unit, die);
    bool is_address = form == DW_FORM_addr || is_indexed_address(form);
    return add(&reader, start,
               is_address ? address_of(&reader, high, form) : start + attribute_number(high, form));
}

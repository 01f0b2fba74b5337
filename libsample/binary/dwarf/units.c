#include "units.h"

#include "die_ranges.h"

static void describe_unit(struct unit *unit, Dwarf_Die die)
{
    unit->die = die_offset(die);
    if (unit->version >= 5) {
        unit->address_base = die_number(die, DW_AT_addr_base);
        unit->range_lists_base = die_number(die, DW_AT_rnglists_base);
        return;
    }
    Dwarf_Half form;
    SCOPED_ATTRIBUTE id = die_attribute(die, DW_AT_GNU_dwo_id, &form);
    if (!id)
        return;
    unit->split_id = attribute_number(id, form);
    unit->is_skeleton = die_has(die, DW_AT_GNU_dwo_name);
    unit->address_base = die_number(die, DW_AT_GNU_addr_base);
    unit->old_ranges_base = die_number(die, DW_AT_GNU_ranges_base);
}

/* Reading every unit header faults in far more of the file than the headers, so release it. */
static void release_passed_pages(const struct unit *unit)
{
    enum { STEP = 8 << 20 }; /* bounds resident memory, with few system calls */
    const struct elf_file *file = unit->owner->session.file;
    if (unit != unit->owner->units.items && unit->die / STEP != unit[-1].die / STEP)
        elf_section_release_pages(file, elf_section_named(file, ".debug_info"));
}

sp_error *debug_file_read_units(struct debug_file *file)
{
    Dwarf_Debug debug = file->session.debug;
    Dwarf_Half version, address_size, offset_size, type;
    Dwarf_Unsigned next;
    Dwarf_Sig8 signature = {0};
    while (SESSION_CALL(&file->session, dwarf_next_cu_header_d, debug, true, NULL, &version, NULL,
                        &address_size, &offset_size, NULL, &signature, NULL, &next,
                        &type) == DW_DLV_OK) {
        SCOPED_DIE die = NULL;
        if (type == DW_UT_type || type == DW_UT_split_type ||
            SESSION_CALL(&file->session, dwarf_siblingof_b, debug, NULL, true, &die) != DW_DLV_OK ||
            !address_size || address_size > 8)
            continue;
        struct cursor id = cursor_over((struct bytes){(uint8_t *)signature.signature, 8},
                                       file->session.file->big_endian);
        struct unit unit = {
            .owner = file,
            .version = version,
            .address_size = (uint8_t)address_size,
            .offset_size = offset_size == 8 ? 8 : 4,
            .split_id = cursor_u64(&id),
            .is_skeleton = version >= 5 && type == DW_UT_skeleton,
        };
        describe_unit(&unit, die);
        TRY(vec_push(&file->units, unit));
        release_passed_pages(vec_last(&file->units));
    }
    return NULL;
}

sp_error *debug_file_open(struct debug_file *file, uint64_t offset, uint64_t size)
{
    static const char *const others[] = {".debug_abbrev",   ".debug_str",         ".debug_line",
                                         ".debug_line_str", ".debug_str_offsets", ".debug_addr"};
    struct session_section *units = session_expose(&file->session, ".debug_info");
    if (units) {
        units->offset = offset;
        units->size = MIN(units->size, size);
    }
    for (size_t i = 0; i < COUNT_OF(others); i++)
        session_expose(&file->session, others[i]);
    file->range_lists = elf_bytes_named(file->session.file, ".debug_rnglists");
    return session_open(&file->session) ? debug_file_read_units(file) : NULL;
}

/* dwz moves debug data that several files have in common into a shared file. */
static sp_error *open_shared_file(struct debug_info *info)
{
    const char *name = NULL;
    SCOPED_ELF *elf = find_shared_debug_file(info->paths, info->main.session.file, &name);
    if (!elf)
        return name ? allocated(info->problem = arena_printf(&info->arena, NEEDS_FILE, name))
                    : NULL;
    TRY(allocate(info->shared, 1));
    *info->shared = (struct debug_file){
        .session.file = TAKE(elf), .owns_file = true, .next = info->extra_files};
    info->extra_files = info->shared;
    TRY(debug_file_open(info->shared, 0, UINT64_MAX));
    if (info->shared->session.debug && info->main.session.debug)
        dwarf_set_tied_dbg(info->main.session.debug, info->shared->session.debug, NULL);
    return NULL;
}

sp_error *unit_read_ranges(struct debug_info *info, struct unit *unit, uint64_t value,
                           range_vec *ranges)
{
    SCOPED_DIE die = die_at(&unit->owner->session, unit->die);
    unit->base_address = die_low_pc(info, unit, die);
    return die_ranges(info, unit, die, value, ranges);
}

sp_error *open_all_units(struct debug_info *info)
{
    if (info->has_all_units)
        return NULL;
    info->has_all_units = true;
    TRY(debug_file_open(&info->main, 0, UINT64_MAX));
    if (!info->main.units.count)
        session_record_error(&info->main.session, ".debug_info");
    TRY(open_shared_file(info));
    /* The units' own ranges are used, as clang writes no .debug_aranges. */
    vec_each (unit, &info->main.units) {
        TRY(unit_read_ranges(info, unit, (uint64_t)(unit - info->main.units.items),
                             &info->unit_ranges));
        release_passed_pages(unit);
    }
    ranges_sort(&info->unit_ranges);
    return NULL;
}

static void unit_free(struct unit *unit)
{
    vec_each (function, &unit->functions) {
        vec_free(&function->scopes);
        vec_free(&function->inlined);
    }
    vec_free(&unit->functions);
    vec_free(&unit->function_ranges);
    vec_free(&unit->top_level);
    vec_free(&unit->files);
    vec_free(&unit->rows);
    vec_free(&unit->sequences);
}

void debug_file_close(struct debug_file *file)
{
    vec_each (unit, &file->units)
        unit_free(unit);
    vec_free(&file->units);
    keyed_free(&file->names);
    session_close(&file->session);
    if (file->owns_file)
        elf_file_release(&file->session.file);
}

const char *die_string(struct debug_info *info, const struct unit *unit, Dwarf_Die die,
                       Dwarf_Half name)
{
    Dwarf_Half form;
    SCOPED_ATTRIBUTE attribute = die_attribute(die, name, &form);
    bool is_shared = form == DW_FORM_GNU_strp_alt || form == DW_FORM_strp_sup;
    char *text;
    if (!attribute || (is_shared && !info->shared))
        return NULL;
    if (SESSION_CALL(&unit->owner->session, dwarf_formstring, attribute, &text) == DW_DLV_OK)
        return text;
    session_record_error(&unit->owner->session, ".debug_str");
    return NULL;
}

struct die_ref die_reference(struct debug_info *info, struct unit *unit, Dwarf_Die die,
                             Dwarf_Half name)
{
    Dwarf_Half form;
    SCOPED_ATTRIBUTE attribute = die_attribute(die, name, &form);
    bool is_shared =
        form == DW_FORM_GNU_ref_alt || form == DW_FORM_ref_sup4 || form == DW_FORM_ref_sup8;
    struct debug_file *file = is_shared ? info->shared : unit->owner;
    /* After link-time optimisation, a function's name is in another unit. */
    if (form == DW_FORM_ref_addr && file->is_single)
        file = succeeded(open_all_units(info)) ? &info->main : NULL;
    Dwarf_Off offset;
    if (!attribute || !file || form == DW_FORM_ref_sig8 ||
        dwarf_global_formref(attribute, &offset, NULL) != DW_DLV_OK)
        return (struct die_ref){0};
    return (struct die_ref){vec_floor(&file->units, die, offset), offset};
}

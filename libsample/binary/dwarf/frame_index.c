/* The instructions are in DWARF 5, 6.4.2; the sections in the Linux Standard Base, Core 10.6. */
#include "frame_index.h"

#include <dwarf.h>

enum {
    RELATIVE_32 = DW_EH_PE_pcrel | DW_EH_PE_sdata4,
    PAIR_SIZE = 8,
    MAX_REMEMBERED = 4,
    PLACE_UNCHANGED = UINT8_MAX,
    NEGATE_RETURN_SIGNING = 0x2d, /* AArch64; return addresses are masked in any case */
};

struct frame_index frame_index_of(const struct elf_file *file)
{
    static const uint8_t usual[] = {1, RELATIVE_32, DW_EH_PE_udata4,
                                    DW_EH_PE_datarel | DW_EH_PE_sdata4};
    const struct elf_section *index = elf_section_named(file, ".eh_frame_hdr"),
                             *entries = elf_section_named(file, ".eh_frame");
    if (!index || !entries || index->compression || entries->compression || file->big_endian ||
        index->stored.size < sizeof usual || memcmp(index->stored.data, usual, sizeof usual) != 0)
        return (struct frame_index){0};
    struct cursor in = cursor_at(index->stored, sizeof usual + 4, false);
    return (struct frame_index){cursor_take_array(&in, cursor_u32(&in), PAIR_SIZE), entries->stored,
                                index->header.sh_addr, entries->header.sh_addr};
}

static uint64_t indexed_address(const struct frame_index *index, size_t offset)
{
    struct cursor in = cursor_at(index->pairs, offset, false);
    return index->address + (uint64_t)cursor_int(&in, 4);
}

/* The position in .eh_frame of the last entry that starts at or below the address. */
static uint64_t find_entry(const struct frame_index *index, uint64_t address)
{
    size_t low = 0, high = index->pairs.size / PAIR_SIZE;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (indexed_address(index, middle * PAIR_SIZE) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? indexed_address(index, low * PAIR_SIZE - 4) - index->entries_address : UINT64_MAX;
}

static struct cursor open_entry(const struct frame_index *index, uint64_t position)
{
    struct cursor in = cursor_at(index->entries, position, false);
    return cursor_split(&in, cursor_u32(&in));
}

struct row {
    struct place cfa;
    struct place places[MAX_REGISTERS];
};

struct program {
    uint64_t code_factor, data_factor;
    bool signal_frame;
    uint64_t ahead; /* bytes of code between the current row's start and the address */
    struct row now, initial, remembered[MAX_REMEMBERED];
    size_t remembered_count;
};

/* Leaves `in` at the initial instructions. */
static bool read_common_entry(struct cursor *in, struct program *program)
{
    if (cursor_u32(in) != 0 || cursor_u8(in) != 1)
        return false;
    const char *letters = cursor_string(in);
    program->code_factor = cursor_varint(in);
    program->data_factor = (uint64_t)cursor_sleb128(in);
    cursor_u8(in); /* the return column, which the processor fixes */
    struct cursor data = cursor_split(in, cursor_varint(in));
    program->signal_frame = equal(letters, "zRS");
    if (equal(letters, "zPLR")) {
        uint8_t personality = cursor_u8(&data) & 0xf;
        if (personality != DW_EH_PE_sdata4 && personality != DW_EH_PE_udata4)
            return false;
        cursor_take(&data, 4 + 1);
    } else if (!equal(letters, "zR") && !program->signal_frame) {
        return false;
    }
    return cursor_u8(&data) == RELATIVE_32 && program->code_factor <= UINT8_MAX;
}

static void set_place(struct program *program, uint64_t number, enum place_kind kind,
                      uint64_t offset)
{
    if (number < MAX_REGISTERS)
        program->now.places[number] = (struct place){
            .offset = (int32_t)offset, .number = (uint8_t)number, .kind = (uint8_t)kind};
}

static struct place read_expression(struct cursor *in, uint64_t number, enum place_kind kind)
{
    struct bytes code = cursor_take(in, cursor_varint(in));
    return (struct place){code.data, (int32_t)MIN(code.size, (size_t)INT32_MAX), (uint8_t)number,
                          (uint8_t)kind};
}

/* The instructions whose first operand is a register. */
static bool change_register(struct program *program, uint8_t operation, uint64_t number,
                            struct cursor *in)
{
    struct place unused, *place = number < MAX_REGISTERS ? &program->now.places[number] : &unused;
    switch (operation) {
    case DW_CFA_offset:
    case DW_CFA_offset_extended:
        set_place(program, number, PLACE_AT_OFFSET, cursor_varint(in) * program->data_factor);
        return true;
    case DW_CFA_offset_extended_sf:
        set_place(program, number, PLACE_AT_OFFSET,
                  (uint64_t)cursor_sleb128(in) * program->data_factor);
        return true;
    case DW_CFA_register:
        set_place(program, number, PLACE_IN_REGISTER, cursor_varint(in));
        return true;
    case DW_CFA_undefined:
        set_place(program, number, PLACE_UNDEFINED, 0);
        return true;
    case DW_CFA_expression:
        *place = read_expression(in, number, PLACE_AT_EXPRESSION);
        return true;
    case DW_CFA_restore:
    case DW_CFA_restore_extended:
        *place = program->initial.places[number % MAX_REGISTERS];
        return true;
    case DW_CFA_def_cfa:
        program->now.cfa =
            (struct place){.offset = (int32_t)cursor_varint(in), .kind = PLACE_AT_OFFSET};
        /* fall through */
    case DW_CFA_def_cfa_register:
        program->now.cfa.number = (uint8_t)MIN(number, MAX_REGISTERS);
        return program->now.cfa.kind == PLACE_AT_OFFSET;
    default:
        return false;
    }
}

static bool change_row(struct program *program, uint8_t operation, struct cursor *in)
{
    if (operation >= DW_CFA_offset)
        return change_register(program, operation & 0xc0, operation & 0x3fu, in);
    switch (operation) {
    case DW_CFA_GNU_args_size:
        cursor_varint(in);
        return true;
    case DW_CFA_nop:
    case NEGATE_RETURN_SIGNING:
        return true;
    case DW_CFA_def_cfa_offset:
        program->now.cfa.offset = (int32_t)cursor_varint(in);
        return program->now.cfa.kind == PLACE_AT_OFFSET;
    case DW_CFA_def_cfa_expression:
        program->now.cfa = read_expression(in, 0, PLACE_IS_EXPRESSION);
        return true;
    case DW_CFA_remember_state:
        if (program->remembered_count == MAX_REMEMBERED)
            return false;
        program->remembered[program->remembered_count++] = program->now;
        return true;
    case DW_CFA_restore_state:
        if (!program->remembered_count)
            return false;
        program->now = program->remembered[--program->remembered_count];
        return true;
    default:
        return change_register(program, operation, cursor_varint(in), in);
    }
}

static bool run_to_address(struct program *program, struct cursor in)
{
    while (in.left) {
        uint8_t operation = cursor_u8(&in);
        uint64_t advance = 0;
        if ((operation & 0xc0) == DW_CFA_advance_loc)
            advance = operation & 0x3fu;
        else if (operation >= DW_CFA_advance_loc1 && operation <= DW_CFA_advance_loc4)
            advance = cursor_uint(&in, (size_t)1 << (operation - DW_CFA_advance_loc1));
        else if (!change_row(program, operation, &in))
            return false;
        if (advance * program->code_factor > program->ahead)
            break;
        program->ahead -= advance * program->code_factor;
    }
    return !in.failed;
}

bool frame_index_rule(const struct frame_index *index, const struct arch *arch, uint64_t address,
                      struct unwind_rule *rule)
{
    uint64_t position = find_entry(index, address);
    struct cursor entry = open_entry(index, position);
    struct cursor common = open_entry(index, position + 4 - cursor_u32(&entry));
    uint64_t start = index->entries_address + position + 8 + (uint64_t)cursor_int(&entry, 4);
    struct program program;
    program.ahead = address - start;
    program.remembered_count = 0;
    if (program.ahead >= cursor_u32(&entry) || !read_common_entry(&common, &program))
        return false;
    cursor_take(&entry, cursor_varint(&entry));

    program.now.cfa = (struct place){.kind = PLACE_UNDEFINED};
    for (size_t i = 0; i < MAX_REGISTERS; i++)
        program.now.places[i] = (struct place){.kind = PLACE_UNCHANGED};
    program.initial = program.now;
    if (!run_to_address(&program, common))
        return false;
    program.initial = program.now;
    if (!run_to_address(&program, entry) || program.now.cfa.kind == PLACE_UNDEFINED)
        return false;

    bool is_outermost = program.now.places[arch->return_column].kind == PLACE_UNDEFINED;
    *rule = (struct unwind_rule){.kind = is_outermost ? RULE_OUTERMOST : RULE_TABLE,
                                 .signal_frame = program.signal_frame,
                                 .cfa = program.now.cfa};
    for (size_t i = 0; i < arch->register_count; i++)
        if (program.now.places[i].kind != PLACE_UNCHANGED)
            rule->places[rule->place_count++] = program.now.places[i];
    return true;
}

/* The instructions are in DWARF 5, 6.4.2; the sections in the Linux Standard Base, Core 10.6. */
#include "frame_index.h"

#include <dwarf.h>

enum {
    RELATIVE_32 = DW_EH_PE_pcrel | DW_EH_PE_sdata4,
    PAIR_SIZE = 8,
    MAX_REMEMBERED = 4, /* deeper DW_CFA_remember_state is left to libdwarf */
    CFI_SAME_VALUE = UINT8_MAX,
    NEGATE_RETURN_SIGNING = 0x2d, /* AArch64; return addresses are masked in any case */
};

struct frame_index frame_index_of(const struct elf_file *file)
{
    static const uint8_t expected[] = {1, RELATIVE_32, DW_EH_PE_udata4,
                                       DW_EH_PE_datarel | DW_EH_PE_sdata4};
    const struct elf_section *index = elf_section_named(file, ".eh_frame_hdr"),
                             *entries = elf_section_named(file, ".eh_frame");
    if (!index || !entries || index->compression || entries->compression || file->big_endian ||
        index->stored.size < sizeof expected ||
        memcmp(index->stored.data, expected, sizeof expected) != 0)
        return (struct frame_index){0};
    struct cursor in = cursor_at(index->stored, sizeof expected + 4, false);
    return (struct frame_index){cursor_take_array(&in, cursor_u32(&in), PAIR_SIZE), entries->stored,
                                index->header.sh_addr, entries->header.sh_addr};
}

static uint64_t indexed_address(const struct frame_index *index, size_t offset)
{
    struct cursor in = cursor_at(index->pairs, offset, false);
    return index->address + (uint64_t)cursor_int(&in, 4);
}

/* The .eh_frame offset of the last FDE that starts at or below the address. */
static uint64_t find_fde(const struct frame_index *index, uint64_t address)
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
    struct register_rule cfa, regs[MAX_REGISTERS];
};

struct program {
    uint64_t code_factor, data_factor;
    bool signal_frame;
    uint64_t ahead; /* bytes of code between the current row's start and the address */
    struct row current, initial, remembered[MAX_REMEMBERED];
    size_t remembered_count;
};

/* Leaves `in` at the initial instructions. */
static bool read_cie(struct cursor *in, struct program *program)
{
    if (cursor_u32(in) != 0 || cursor_u8(in) != 1)
        return false;
    const char *augmentation = cursor_string(in);
    program->code_factor = cursor_varint(in);
    program->data_factor = (uint64_t)cursor_sleb128(in);
    cursor_u8(in); /* the return column, which is fixed for each processor */
    struct cursor data = cursor_split(in, cursor_varint(in));
    program->signal_frame = equal(augmentation, "zRS");
    if (equal(augmentation, "zPLR")) {
        uint8_t personality = cursor_u8(&data) & 0xf;
        if (personality != DW_EH_PE_sdata4 && personality != DW_EH_PE_udata4)
            return false;
        cursor_take(&data, 4 + 1);
    } else if (!equal(augmentation, "zR") && !program->signal_frame) {
        return false;
    }
    return cursor_u8(&data) == RELATIVE_32 && program->code_factor <= UINT8_MAX;
}

static struct register_rule make_rule(uint64_t number, enum register_rule_kind kind,
                                      uint64_t operand)
{
    return (struct register_rule){.offset = (int32_t)operand, (uint8_t)number, (uint8_t)kind};
}

static struct register_rule read_expression(struct cursor *in, uint64_t number,
                                            enum register_rule_kind kind)
{
    struct bytes code = cursor_take(in, cursor_varint(in));
    int32_t size = (int32_t)MIN(code.size, (size_t)INT32_MAX);
    return (struct register_rule){code.data, .expression_size = size, (uint8_t)number,
                                  (uint8_t)kind};
}

/* The instructions whose first operand is a register. */
static bool change_register(struct program *program, uint8_t operation, uint64_t number,
                            struct cursor *in)
{
    struct register_rule unused,
        *reg = number < MAX_REGISTERS ? &program->current.regs[number] : &unused;
    switch (operation) {
    case DW_CFA_offset:
    case DW_CFA_offset_extended:
        *reg = make_rule(number, CFI_OFFSET, cursor_varint(in) * program->data_factor);
        return true;
    case DW_CFA_offset_extended_sf:
        *reg = make_rule(number, CFI_OFFSET, (uint64_t)cursor_sleb128(in) * program->data_factor);
        return true;
    case DW_CFA_register:
        *reg = make_rule(number, CFI_REGISTER, cursor_varint(in));
        return true;
    case DW_CFA_undefined:
        *reg = make_rule(number, CFI_UNDEFINED, 0);
        return true;
    case DW_CFA_expression:
        *reg = read_expression(in, number, CFI_EXPRESSION);
        return true;
    case DW_CFA_restore:
    case DW_CFA_restore_extended:
        *reg = program->initial.regs[number % MAX_REGISTERS];
        return true;
    case DW_CFA_def_cfa:
        program->current.cfa =
            (struct register_rule){.offset = (int32_t)cursor_varint(in), .kind = CFI_OFFSET};
        /* fall through */
    case DW_CFA_def_cfa_register:
        program->current.cfa.number = (uint8_t)MIN(number, MAX_REGISTERS);
        return program->current.cfa.kind == CFI_OFFSET;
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
        program->current.cfa.offset = (int32_t)cursor_varint(in);
        return program->current.cfa.kind == CFI_OFFSET;
    case DW_CFA_def_cfa_expression:
        program->current.cfa = read_expression(in, 0, CFI_VAL_EXPRESSION);
        return true;
    case DW_CFA_remember_state:
        if (program->remembered_count == MAX_REMEMBERED)
            return false;
        program->remembered[program->remembered_count++] = program->current;
        return true;
    case DW_CFA_restore_state:
        if (!program->remembered_count)
            return false;
        program->current = program->remembered[--program->remembered_count];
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
    uint64_t position = find_fde(index, address);
    struct cursor entry = open_entry(index, position);
    struct cursor cie = open_entry(index, position + 4 - cursor_u32(&entry));
    uint64_t start = index->entries_address + position + 8 + (uint64_t)cursor_int(&entry, 4);
    struct program program;
    program.ahead = address - start;
    program.remembered_count = 0;
    if (program.ahead >= cursor_u32(&entry) || !read_cie(&cie, &program))
        return false;
    cursor_take(&entry, cursor_varint(&entry));

    program.current.cfa = (struct register_rule){.kind = CFI_UNDEFINED};
    for (size_t i = 0; i < MAX_REGISTERS; i++)
        program.current.regs[i] = (struct register_rule){.kind = CFI_SAME_VALUE};
    program.initial = program.current;
    if (!run_to_address(&program, cie))
        return false;
    program.initial = program.current;
    if (!run_to_address(&program, entry) || program.current.cfa.kind == CFI_UNDEFINED)
        return false;

    bool is_outermost = program.current.regs[arch->return_column].kind == CFI_UNDEFINED;
    *rule = (struct unwind_rule){.kind = is_outermost ? RULE_OUTERMOST : RULE_TABLE,
                                 .signal_frame = program.signal_frame,
                                 .cfa = program.current.cfa};
    for (size_t i = 0; i < arch->register_count; i++)
        if (program.current.regs[i].kind != CFI_SAME_VALUE)
            rule->regs[rule->reg_count++] = program.current.regs[i];
    return true;
}

/*
 * The line-number program (DWARF 5, 6.2). It is run here because libdwarf 20210528 starts a
 * version 5 sequence in file 0, not 1, and so names the wrong file; it also allocates each row.
 */
#include "units.h"

struct line_program line_program_open(struct cursor in)
{
    uint64_t length = cursor_u32(&in);
    size_t offset_size = length == UINT32_MAX ? 8 : 4;
    struct line_program program = {
        .code = cursor_split(&in, offset_size == 8 ? cursor_u64(&in) : length)};
    program.version = cursor_u16(&program.code);
    cursor_take(&program.code, program.version >= 5 ? 2 : 0); /* address and segment sizes */
    struct cursor header = cursor_split(&program.code, cursor_uint(&program.code, offset_size));
    program.instruction_size = cursor_u8(&header);
    cursor_take(&header, program.version >= 4 ? 2 : 1); /* VLIW operations, and default_is_stmt */
    program.line_base = (int8_t)cursor_int(&header, 1);
    program.line_range = cursor_u8(&header);
    program.opcode_base = cursor_u8(&header);
    program.operand_counts = cursor_take(&header, program.opcode_base - UINT64_C(1));
    if (header.failed || !program.line_range || program.version < 2 || program.version > 5)
        cursor_take(&program.code, UINT64_MAX);
    program.offset_size = offset_size;
    program.lists = header;
    return program;
}

struct sequence {
    struct unit *unit;
    size_t first_row;
    struct line_row now;
};

/* Of several rows for one address, the last describes the instruction. */
static void drop_shadowed_row(struct sequence *sequence)
{
    struct unit *unit = sequence->unit;
    if (unit->rows.count > sequence->first_row &&
        vec_last(&unit->rows)->address == sequence->now.address)
        unit->rows.count--;
}

static sp_error *add_row(struct sequence *sequence)
{
    drop_shadowed_row(sequence);
    return vec_push(&sequence->unit->rows, sequence->now);
}

static sp_error *end_sequence(struct sequence *sequence, const struct elf_file *file)
{
    struct unit *unit = sequence->unit;
    size_t first = sequence->first_row;
    drop_shadowed_row(sequence);
    if (unit->rows.count > first && elf_is_code(file, unit->rows.items[first].address))
        TRY(vec_push(&unit->sequences,
                     (struct range){unit->rows.items[first].address, sequence->now.address,
                                    id_pair((uint32_t)first, (uint32_t)(unit->rows.count - first)),
                                    0}));
    else
        unit->rows.count = first;
    *sequence = (struct sequence){unit, unit->rows.count, {.file = 1, .line = 1}};
    return NULL;
}

static sp_error *run_extended(struct cursor *code, struct sequence *sequence,
                              const struct elf_file *file)
{
    struct cursor operands = cursor_split(code, cursor_varint(code));
    uint8_t opcode = cursor_u8(&operands);
    if (opcode == DW_LNE_set_address)
        sequence->now.address = cursor_uint(&operands, operands.left);
    return opcode == DW_LNE_end_sequence ? end_sequence(sequence, file) : NULL;
}

sp_error *line_program_run(struct line_program *program, const struct elf_file *file,
                           struct unit *unit)
{
    struct sequence sequence = {unit, 0, {.file = 1, .line = 1}};
    struct line_row *now = &sequence.now;
    struct cursor *code = &program->code;
    while (code->left) {
        unsigned opcode = cursor_u8(code),
                 special =
                     (opcode == DW_LNS_const_add_pc && opcode < program->opcode_base ? 255
                                                                                     : opcode) -
                     program->opcode_base;
        if (opcode >= program->opcode_base) {
            now->address += (uint64_t)special / program->line_range * program->instruction_size;
            now->line += (uint32_t)program->line_base + special % program->line_range;
            TRY(add_row(&sequence));
        } else if (opcode == 0) {
            TRY(run_extended(code, &sequence, file));
        } else if (opcode == DW_LNS_copy) {
            TRY(add_row(&sequence));
        } else if (opcode == DW_LNS_advance_pc || opcode == DW_LNS_const_add_pc) {
            now->address += (opcode == DW_LNS_advance_pc ? cursor_varint(code)
                                                         : special / program->line_range) *
                            program->instruction_size;
        } else if (opcode == DW_LNS_fixed_advance_pc) {
            now->address += cursor_u16(code);
        } else if (opcode == DW_LNS_advance_line) {
            now->line += (uint32_t)cursor_sleb128(code);
        } else if (opcode == DW_LNS_set_file) {
            now->file = (uint32_t)cursor_varint(code);
        } else {
            for (unsigned i = 0; i < program->operand_counts.data[opcode - 1]; i++)
                cursor_varint(code);
        }
    }
    ranges_sort(&unit->sequences);
    return NULL;
}

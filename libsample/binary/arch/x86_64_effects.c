#include "effect.h"

#if CS_API_MAJOR < 5
#define X86_INS_UD1 X86_INS_UD2B
#endif

enum { RCX = 2, GENERAL_REGISTERS = 16 };

/* Indexed by DWARF number: the full register, then its subregisters. */
static const uint16_t register_names[GENERAL_REGISTERS][5] = {
    {X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH},
    {X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH},
    {X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH},
    {X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL, X86_REG_BH},
    {X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL},
    {X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL},
    {X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL},
    {X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL},
    {X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B},
    {X86_REG_R9, X86_REG_R9D, X86_REG_R9W, X86_REG_R9B},
    {X86_REG_R10, X86_REG_R10D, X86_REG_R10W, X86_REG_R10B},
    {X86_REG_R11, X86_REG_R11D, X86_REG_R11W, X86_REG_R11B},
    {X86_REG_R12, X86_REG_R12D, X86_REG_R12W, X86_REG_R12B},
    {X86_REG_R13, X86_REG_R13D, X86_REG_R13W, X86_REG_R13B},
    {X86_REG_R14, X86_REG_R14D, X86_REG_R14W, X86_REG_R14B},
    {X86_REG_R15, X86_REG_R15D, X86_REG_R15W, X86_REG_R15B},
};

static uint8_t whole_register(unsigned name)
{
    for (size_t number = 0; number < GENERAL_REGISTERS; number++)
        if (register_names[number][0] == name)
            return (uint8_t)number;
    return NO_REGISTER;
}

static uint32_t register_bit(unsigned name)
{
    for (size_t number = 0; name && number < GENERAL_REGISTERS; number++)
        for (size_t part = 0; part < COUNT_OF(*register_names); part++)
            if (register_names[number][part] == name)
                return UINT32_C(1) << number;
    return 0;
}

static uint32_t encoded_register_bit(unsigned encoding)
{
    static const uint8_t numbers[8] = {0, 2, 1, 3, 7, 6, 4, 5};
    return UINT32_C(1) << (encoding < 8 ? numbers[encoding] : encoding);
}

/* An instruction with a VEX or EVEX prefix (Intel's manual, volume 2, sections 2.3 and 2.7). */
struct vector_instruction {
    unsigned map, opcode, implied_prefix;
    unsigned reg, rm, extra; /* register operands, in hardware numbering */
    bool rm_is_register;
};

static uint32_t vector_clobbers(struct vector_instruction vector)
{
    uint32_t reg = encoded_register_bit(vector.reg), extra = encoded_register_bit(vector.extra),
             rm = vector.rm_is_register ? encoded_register_bit(vector.rm) : 0;
    switch ((vector.map == 5 ? 1 : vector.map) << 8 | vector.opcode) {
    case 0x12c ... 0x12d: /* conversions to integers */
    case 0x150:           /* vmovmskps */
    case 0x193:           /* kmov */
    case 0x1c5:           /* vpextrw */
    case 0x1d7:           /* vpmovmskb */
    case 0x2f2:           /* andn */
    case 0x2f5:           /* bzhi, pdep, pext */
    case 0x2f7:           /* bextr, shifts */
    case 0x3f0:           /* rorx */
        return reg;
    case 0x178 ... 0x179: /* conversions to unsigned integers */
        return vector.implied_prefix >= 2 ? reg : 0;
    case 0x17e: /* vmovd */
        return vector.implied_prefix == 1 ? rm : 0;
    case 0x314 ... 0x317: /* vpextr */
        return rm;
    case 0x2f3: /* blsr, blsmsk, blsi */
        return extra;
    case 0x2f6: /* mulx */
        return reg | extra;
    case 0x361: /* vpcmpestri, vpcmpistri */
    case 0x363:
        return 1 << RCX;
    default:
        return 0;
    }
}

static void skip_memory_operand(struct cursor *in, unsigned modrm)
{
    unsigned mode = modrm >> 6, base = modrm & 7;
    if (base == 4)
        base = cursor_u8(in) & 7u;
    cursor_take(in, mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0);
}

/* capstone 4 lacks much of AVX-512, and the encoding alone gives the length and the clobbers. */
static struct effect read_vector_effect(struct bytes code)
{
    struct cursor in = cursor_over(code, false);
    unsigned prefix = cursor_u8(&in), first = cursor_u8(&in);
    bool is_short = prefix == 0xc5;
    unsigned second = is_short ? first : cursor_u8(&in);
    cursor_take(&in, prefix == 0x62);
    struct vector_instruction vector = {.map = is_short ? 1 : first & (prefix == 0x62 ? 7 : 31),
                                        .opcode = cursor_u8(&in),
                                        .implied_prefix = second & 3,
                                        .extra = ~second >> 3 & 15};
    bool is_vzeroupper = vector.map == 1 && vector.opcode == 0x77;
    unsigned modrm = is_vzeroupper ? 0xc0 : cursor_u8(&in);
    vector.reg = (modrm >> 3 & 7) | (first & 0x80 ? 0 : 8);
    vector.rm = (modrm & 7) | (is_short || first & 0x20 ? 0 : 8);
    vector.rm_is_register = modrm >> 6 == 3;
    if (!vector.rm_is_register)
        skip_memory_operand(&in, modrm);
    static const uint8_t with_immediate[] = {0x70, 0x71, 0x72, 0x73, 0xc2, 0xc4, 0xc5, 0xc6};
    bool has_immediate =
        vector.map == 3 ||
        (vector.map == 1 && memchr(with_immediate, (int)vector.opcode, sizeof with_immediate));
    cursor_take(&in, has_immediate);
    if (in.failed || !vector.map || vector.map == 4 || vector.map > 6)
        return (struct effect){.kind = EFFECT_STOP, .size = 1};
    return (struct effect){.size = (uint8_t)(code.size - in.left),
                           .clobbers = vector_clobbers(vector)};
}

static uint8_t register_of(const cs_x86_op *operand)
{
    return operand->type == X86_OP_REG ? whole_register(operand->reg) : NO_REGISTER;
}

static bool is_rip_relative(const cs_x86_op *operand)
{
    return operand->type == X86_OP_MEM && operand->mem.base == X86_REG_RIP;
}

/* False unless the operand is memory at a register plus a constant. */
static bool take_address(const cs_x86_op *operand, struct effect *effect)
{
    if (operand->type != X86_OP_MEM || operand->mem.index || operand->mem.segment)
        return false;
    effect->base = whole_register(operand->mem.base);
    effect->offset = (int32_t)operand->mem.disp;
    return effect->base != NO_REGISTER;
}

static bool only_reads_operands(const cs_insn *decoded)
{
    unsigned id = decoded->id;
    return id == X86_INS_CMP || id == X86_INS_TEST || id == X86_INS_BT || id == X86_INS_MUL ||
           id == X86_INS_DIV || id == X86_INS_IDIV ||
           (id == X86_INS_IMUL && decoded->detail->x86.op_count == 1);
}

static enum effect_kind read_other(const cs_insn *decoded, struct effect *effect)
{
    const cs_detail *detail = decoded->detail;
    const cs_x86_op *operands = detail->x86.operands;
    for (size_t i = 0; i < detail->regs_write_count; i++)
        effect->clobbers |= register_bit(detail->regs_write[i]);
    bool swaps = decoded->id == X86_INS_XCHG || decoded->id == X86_INS_XADD;
    size_t written = only_reads_operands(decoded) ? 0 : swaps ? 2 : 1;
    for (size_t i = 0; i < MIN(written, (size_t)detail->x86.op_count); i++)
        effect->clobbers |= operands[i].type == X86_OP_REG ? register_bit(operands[i].reg) : 0;
    return EFFECT_NONE;
}

static enum effect_kind read_move(const cs_insn *decoded, struct effect *effect)
{
    const cs_x86_op *to = &decoded->detail->x86.operands[0], *from = to + 1;
    if (take_address(to, effect)) {
        effect->reg = register_of(from);
        return EFFECT_STORE;
    }
    if (effect->reg != NO_REGISTER && take_address(from, effect))
        return EFFECT_LOAD;
    effect->base = register_of(from);
    return effect->reg != NO_REGISTER && effect->base != NO_REGISTER ? EFFECT_SET
                                                                     : read_other(decoded, effect);
}

static enum effect_kind read_arithmetic(const cs_insn *decoded, struct effect *effect)
{
    const cs_x86_op *source = &decoded->detail->x86.operands[1];
    if (effect->reg == NO_REGISTER)
        return read_other(decoded, effect);
    if (decoded->id == X86_INS_LEA && is_rip_relative(source)) {
        effect->target = decoded->address + decoded->size + (uint64_t)source->mem.disp;
        return EFFECT_ADDRESS;
    }
    if (decoded->id == X86_INS_LEA)
        return take_address(source, effect) ? EFFECT_SET : read_other(decoded, effect);
    if (source->type != X86_OP_IMM)
        return read_other(decoded, effect);
    effect->base = effect->reg;
    effect->offset = (int32_t)(decoded->id == X86_INS_SUB ? -source->imm : source->imm);
    return EFFECT_SET;
}

static bool is_branch(const cs_insn *decoded)
{
    return decoded->id == X86_INS_LOOP || decoded->id == X86_INS_LOOPE ||
           decoded->id == X86_INS_LOOPNE ||
           memchr(decoded->detail->groups, CS_GRP_JUMP, decoded->detail->groups_count);
}

static enum effect_kind read_kind(const cs_insn *decoded, struct effect *effect)
{
    const cs_x86_op *first = &decoded->detail->x86.operands[0];
    bool has_operand = decoded->detail->x86.op_count,
         is_direct = has_operand && first->type == X86_OP_IMM;
    effect->reg = has_operand ? register_of(first) : NO_REGISTER;
    effect->target = is_direct ? (uint64_t)first->imm : 0;
    switch (decoded->id) {
    case X86_INS_NOP:
        return EFFECT_PADDING;
    case X86_INS_MOV:
        return read_move(decoded, effect);
    case X86_INS_LEA:
    case X86_INS_ADD:
    case X86_INS_SUB:
        return read_arithmetic(decoded, effect);
    case X86_INS_PUSH:
    case X86_INS_PUSHFQ:
        return EFFECT_PUSH;
    case X86_INS_POP:
    case X86_INS_POPFQ:
        return EFFECT_POP;
    case X86_INS_LEAVE:
        return EFFECT_LEAVE;
    case X86_INS_CALL:
        return EFFECT_CALL;
    case X86_INS_JMP:
        return is_direct                ? EFFECT_JUMP
               : is_rip_relative(first) ? EFFECT_JUMP_AWAY
                                        : EFFECT_JUMP_INDIRECT;
    case X86_INS_RET:
        effect->offset = (int32_t)effect->target;
        return EFFECT_RETURN;
    case X86_INS_HLT:
        effect->halts = true;
        return EFFECT_STOP;
    case X86_INS_INT3:
    case X86_INS_UD0:
    case X86_INS_UD2:
    case X86_INS_UD1:
    case X86_INS_ENTER:
    case X86_INS_LJMP:
    case X86_INS_RETF:
    case X86_INS_RETFQ:
    case X86_INS_IRETQ:
        return EFFECT_STOP;
    default:
        return is_direct && is_branch(decoded) ? EFFECT_BRANCH : read_other(decoded, effect);
    }
}

struct effect x86_64_read_effect(struct disassembler *disassembler, struct bytes code,
                                 uint64_t address)
{
    struct effect effect = {.kind = EFFECT_STOP, .size = 1};
    /* Zero bytes decode as "add [rax], al", which real code does not contain. */
    if (!code.size || (code.size > 1 && !code.data[0] && !code.data[1]))
        return effect;
    if (code.data[0] == 0xc4 || code.data[0] == 0xc5 || code.data[0] == 0x62)
        return read_vector_effect(code);
    if (!disassembler_step(disassembler, &code, &address))
        return effect;
    effect.size = (uint8_t)disassembler->current->size;
    effect.kind = (uint8_t)read_kind(disassembler->current, &effect);
    return effect;
}

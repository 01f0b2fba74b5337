#include "effect.h"
#include "unwind_rule.h"

#include "libsample/base/keyed.h"

#include <elf.h>

/* The limits bound the time of a scan, and keep its offsets within 32 bits. */
enum { MAX_FUNCTION_SIZE = 1 << 20, MAX_FRAME_SIZE = 1 << 28 };

/* Finds "jmp *disp32(%rip)", whose position in the stub depends on the linker. */
static uint64_t plt_slot(struct bytes stub, uint64_t address)
{
    const uint8_t *jump = memmem(stub.data, stub.size, "\xff\x25", 2);
    if (!jump)
        return 0;
    struct cursor in = cursor_at(stub, (uint64_t)(jump - stub.data) + 2, false);
    uint64_t displacement = (uint64_t)cursor_int(&in, 4);
    return in.failed ? 0 : address + (stub.size - in.left) + displacement;
}

/* The length of "call r/m64" (opcode ff /2) whose ModRM byte is at `operand`. */
static size_t indirect_call_length(const uint8_t *operand, size_t size)
{
    unsigned mode = operand[0] >> 6, base = operand[0] & 7u;
    if ((operand[0] >> 3 & 7) != 2)
        return 0;
    bool has_index = mode != 3 && base == 4;
    if (has_index && size > 1)
        base = operand[1] & 7u;
    return 2u + has_index + (mode == 1 ? 1u : mode == 2 || (mode == 0 && base == 5) ? 4u : 0u);
}

static bool ends_in_call(struct bytes code)
{
    const uint8_t *end = code.data + code.size;
    if (code.size >= 5 && end[-5] == 0xe8)
        return true;
    for (size_t length = 2; length <= MIN(code.size, (size_t)7); length++)
        if (*(end - length) == 0xff && indirect_call_length(end - length + 1, length - 1) == length)
            return true;
    return false;
}

static uint64_t call_target(struct bytes code, uint64_t end)
{
    struct cursor in = cursor_at(code, code.size - 5, false);
    return cursor_u8(&in) == 0xe8 ? end + (uint64_t)cursor_int(&in, 4) : 0;
}

static bool read_jump(struct bytes code, uint64_t address, struct jump *jump)
{
    struct cursor in = cursor_over(code, false);
    unsigned opcode = cursor_u8(&in);
    *jump = (struct jump){.address = address};
    if (opcode == 0xff)
        return (cursor_u8(&in) >> 3 & 7) == 4;
    bool is_short = opcode == 0xeb || opcode >> 4 == 7;
    if (!is_short && opcode != 0xe9 && (opcode != 0x0f || cursor_u8(&in) >> 4 != 8))
        return false;
    uint64_t distance = (uint64_t)cursor_int(&in, is_short ? 1 : 4);
    jump->target = address + (code.size - in.left) + distance;
    return !in.failed;
}

/* One pass over a function in address order. A branch propagates its shape to its target. */
struct frame_scan {
    struct frame_shape now;
    struct frame_shape body; /* for code that only an indirect jump reaches */
    bool variable;
    bool falls_through;
    KEYED(struct frame_shape) shapes; /* by address: of each instruction and jump target so far */
};

static void frame_scan_free(struct frame_scan *scan)
{
    keyed_free(&scan->shapes);
}

static bool is_register(const cs_x86_op *operand, x86_reg which)
{
    return operand->type == X86_OP_REG && operand->reg == which;
}

static void follow_stack_pointer(struct frame_scan *scan, unsigned id, const cs_x86_op *source)
{
    struct frame_shape *now = &scan->now;
    bool small =
        source->type == X86_OP_IMM && source->imm > -MAX_FRAME_SIZE && source->imm < MAX_FRAME_SIZE;
    if ((id == X86_INS_SUB || id == X86_INS_ADD) && small)
        now->sp_below += (int32_t)(id == X86_INS_SUB ? source->imm : -source->imm);
    else if (id == X86_INS_MOV && is_register(source, X86_REG_RBP) && now->fp_below)
        now->sp_below = now->fp_below;
    else if (id == X86_INS_LEA && source->mem.base == X86_REG_RBP && now->fp_below &&
             source->mem.disp > -MAX_FRAME_SIZE && source->mem.disp < MAX_FRAME_SIZE)
        now->sp_below = now->fp_below - (int32_t)source->mem.disp;
    else if (id != X86_INS_CMP && id != X86_INS_TEST)
        scan->variable = true;
}

static void follow_instruction(struct frame_scan *scan, const cs_insn *decoded)
{
    struct frame_shape *now = &scan->now;
    const cs_x86_op *operands = decoded->detail->x86.operands;
    uint8_t count = decoded->detail->x86.op_count;
    bool to_fp =
        count && (is_register(&operands[0], X86_REG_RBP) || is_register(&operands[0], X86_REG_EBP));
    if (decoded->id == X86_INS_PUSH || decoded->id == X86_INS_PUSHFQ) {
        now->sp_below += WORD_SIZE;
        if (to_fp && !now->saved_fp_below && !now->fp_overwritten)
            now->saved_fp_below = now->sp_below;
    } else if (decoded->id == X86_INS_POP || decoded->id == X86_INS_POPFQ ||
               decoded->id == X86_INS_LEAVE) {
        bool leaves = decoded->id == X86_INS_LEAVE;
        now->sp_below = (leaves ? now->fp_below : now->sp_below) - WORD_SIZE;
        if (to_fp || leaves)
            *now = (struct frame_shape){.sp_below = now->sp_below};
    } else if (count == 2 && is_register(&operands[0], X86_REG_RSP)) {
        follow_stack_pointer(scan, decoded->id, &operands[1]);
    } else if (to_fp && count >= 2 && decoded->id != X86_INS_CMP && decoded->id != X86_INS_TEST) {
        now->fp_below = decoded->id == X86_INS_MOV && is_register(&operands[1], X86_REG_RSP) &&
                                now->sp_below == now->saved_fp_below && !scan->variable
                            ? now->sp_below
                            : 0;
        now->fp_overwritten = true;
    }
}

static sp_error *follow_branch(struct frame_scan *scan, const cs_insn *decoded)
{
    const cs_x86_op *target = &decoded->detail->x86.operands[0];
    bool jumps = decoded->mnemonic[0] == 'j' || decoded->id == X86_INS_JMP;
    scan->falls_through = decoded->id != X86_INS_JMP && decoded->id != X86_INS_RET;
    if (jumps && scan->now.sp_below > scan->body.sp_below)
        scan->body = scan->now;
    if (!jumps || target->type != X86_OP_IMM)
        return NULL;
    struct frame_shape *known;
    TRY(keyed_find_or_add(&scan->shapes, (uint64_t)target->imm, known, scan->now));
    /* Two incoming edges with different depths: a stack-probing loop, or a decoding error. */
    scan->variable |= known->sp_below != scan->now.sp_below;
    return NULL;
}

static sp_error *scan_function(struct bytes code, uint64_t offset, struct frame_shape *shape)
{
    SCOPED(disassembler_close) struct disassembler disassembler = {0};
    SCOPED(frame_scan_free)
    struct frame_scan scan = {
        .now.sp_below = WORD_SIZE, .body.sp_below = WORD_SIZE, .falls_through = true};
    TRY(disassembler_open(&disassembler, &arch_x86_64));
    uint64_t address = 0;
    while (disassembler_step(&disassembler, &code, &address) &&
           abs(scan.now.sp_below) < MAX_FRAME_SIZE) {
        const cs_insn *decoded = disassembler.current;
        struct frame_shape *entered;
        /* A jump's shape takes precedence, since a preceding call may never return. */
        TRY(keyed_find_or_add(&scan.shapes, decoded->address, entered,
                              scan.falls_through ? scan.now : scan.body));
        scan.now = *entered;
        if (decoded->address <= offset)
            *shape = scan.now;
        follow_instruction(&scan, decoded);
        TRY(follow_branch(&scan, decoded));
    }
    if (address <= offset)
        return error_format("code that cannot be decoded");
    if (scan.variable || code.size || shape->sp_below < WORD_SIZE)
        shape->sp_below = 0;
    return NULL;
}

static bool read_frame_shape(struct bytes function, uint64_t offset, struct frame_shape *shape)
{
    return function.size <= MAX_FUNCTION_SIZE && succeeded(scan_function(function, offset, shape));
}

/* musl's trampoline has no CFI. Its sp points to a ucontext. */
static bool signal_frame_rule(struct bytes code, struct unwind_rule *rule)
{
    enum { RSP = 7, SAVED_REGISTERS = 40 };
    /* Each register's index in the kernel's struct sigcontext. */
    static const uint8_t saved_at[] = {13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7, 16};
    static const char trampoline[] = "\x48\xc7\xc0\x0f\0\0\0\x0f\x05"; /* mov rax, 15; syscall */
    if (code.size < sizeof trampoline - 1 ||
        memcmp(code.data, trampoline, sizeof trampoline - 1) != 0)
        return false;
    rule_begin(rule, RULE_TABLE, RSP, 0);
    rule->signal_frame = true;
    for (size_t i = 0; i < COUNT_OF(saved_at); i++)
        rule_add_register(rule, (uint8_t)i, CFI_OFFSET, SAVED_REGISTERS + WORD_SIZE * saved_at[i]);
    return true;
}

/* Just enough to unwind by tables and frame pointers. Its code is not analysed. */
static const struct arch arch_i386 = {
    .name = "i386",
    .elf_machine = EM_386,
    .word_size = 4,
    .register_count = 9,
    .sp = 4,
    .fp = 5,
    .return_column = 8,
    .call_pushes_return_address = true,
    .code_address_mask = UINT32_MAX,
    .native_of_dwarf = {0, 2, 1, 3, 7, 6, 4, 5, 16},
    .ends_in_call = ends_in_call,
};

const struct arch arch_x86_64 = {
    .name = "x86_64",
    .elf_machine = EM_X86_64,
    .word_size = WORD_SIZE,
    .register_count = 17,
    .described_registers = 33,
    .sp = 7,
    .fp = 6,
    .return_column = 16,
    .call_pushes_return_address = true,
    .code_address_mask = UINT64_MAX,
    .compat = &arch_i386,
    .perf_mask = 0xff01ff, /* the general registers and ip; no flags or segments */
    .perf_pc = 8,
    .perf_of_dwarf = {0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8},
    .capstone_arch = CS_ARCH_X86,
    .capstone_mode = CS_MODE_64,
    .plt_slot = plt_slot,
    .ends_in_call = ends_in_call,
    .call_target = call_target,
    .read_jump = read_jump,
    .read_effect = x86_64_read_effect,
    .read_flow = x86_64_read_effect,
    .read_frame_shape = read_frame_shape,
    .signal_frame_rule = signal_frame_rule,
};

#include "effect.h"
#include "unwind_rule.h"

#include <elf.h>

#if CS_API_MAJOR < 6
#define CS_ARCH_AARCH64 CS_ARCH_ARM64
#endif

/* A stub starts "adrp x16, page; ldr x17, [x16, offset]". */
static uint64_t plt_slot(struct bytes stub, uint64_t address)
{
    struct cursor in = cursor_over(stub, false);
    uint32_t adrp = cursor_u32(&in), ldr = cursor_u32(&in);
    if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
        return 0;
    uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
    uint64_t distance = (uint64_t)((int64_t)(pages << 43) >> 31);
    return (address & ~UINT64_C(0xfff)) + distance + (uint64_t)(ldr >> 10 & 0xfff) * 8;
}

static bool ends_in_call(struct bytes code)
{
    struct cursor in = cursor_at(code, code.size - 4, false);
    uint32_t last = cursor_u32(&in);
    bool direct = (last & 0xfc000000) == 0x94000000;   /* bl */
    bool indirect = (last & 0xfefff000) == 0xd63f0000; /* blr, with or without authentication */
    return direct || indirect;
}

static uint64_t branch_target(uint32_t instruction, uint64_t address)
{
    return address + (uint64_t)((int64_t)(int32_t)(instruction << 6) >> 4);
}

static uint64_t call_target(struct bytes code, uint64_t end)
{
    struct cursor in = cursor_at(code, code.size - 4, false);
    uint32_t last = cursor_u32(&in);
    return (last & 0xfc000000) == 0x94000000 ? branch_target(last, end - 4) : 0;
}

static bool read_jump(struct bytes code, uint64_t address, struct jump *jump)
{
    struct cursor in = cursor_over(code, false);
    uint32_t instruction = address % 4 ? 0 : cursor_u32(&in);
    bool is_direct = (instruction & 0xfc000000) == 0x14000000; /* b */
    *jump = (struct jump){address, is_direct ? branch_target(instruction, address) : 0};
    return is_direct || (instruction & 0xfefff000) == 0xd61f0000; /* br */
}

static struct effect read_flow(struct disassembler *disassembler, struct bytes code,
                               uint64_t address)
{
    static const struct {
        uint32_t mask, bits;
        uint8_t kind;
        uint8_t offset_shift, offset_width; /* of the target's distance, in instructions */
    } forms[] = {
        {0xfc000000, 0x14000000, EFFECT_JUMP, 0, 26},         /* b */
        {0xfc000000, 0x94000000, EFFECT_CALL, 0, 26},         /* bl */
        {0xff000000, 0x54000000, EFFECT_BRANCH, 5, 19},       /* b.cond */
        {0x7e000000, 0x34000000, EFFECT_BRANCH, 5, 19},       /* cbz, cbnz */
        {0x7e000000, 0x36000000, EFFECT_BRANCH, 5, 14},       /* tbz, tbnz */
        {0xfefff000, 0xd61f0000, EFFECT_JUMP_INDIRECT, 0, 0}, /* br */
        {0xfefff000, 0xd63f0000, EFFECT_CALL, 0, 0},          /* blr */
        {0xfffff000, 0xd65f0000, EFFECT_RETURN, 0, 0},        /* ret */
        {0xffe0001f, 0xd4200000, EFFECT_STOP, 0, 0},          /* brk */
        {0xffffffff, 0xd503201f, EFFECT_PADDING, 0, 0},       /* nop */
    };
    (void)disassembler;
    struct cursor in = cursor_over(code, false);
    uint32_t instruction = cursor_u32(&in);
    struct effect effect = {.size = sizeof instruction};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        if ((instruction & forms[i].mask) != forms[i].bits)
            continue;
        effect.kind = forms[i].kind;
        unsigned unused = 32u - forms[i].offset_width;
        if (forms[i].offset_width)
            effect.target =
                address +
                4 * (uint64_t)((int32_t)(instruction >> forms[i].offset_shift << unused) >> unused);
    }
    return effect;
}

/* The kernel's trampoline has no usable CFI. Its sp points to a siginfo and a ucontext. */
static bool signal_frame_rule(struct bytes code, struct unwind_rule *rule)
{
    enum { SP = 31, SAVED_REGISTERS = 128 + 184 }; /* x0 to x30, sp, pc */
    struct cursor in = cursor_over(code, false);
    if (cursor_u64(&in) != UINT64_C(0xd4000001d2801168)) /* mov x8, #rt_sigreturn; svc #0 */
        return false;
    rule_begin(rule, RULE_TABLE, SP, 0);
    rule->signal_frame = true;
    for (int i = 0; i < MAX_REGISTERS; i++)
        rule_add_register(rule, (uint8_t)i, CFI_OFFSET, SAVED_REGISTERS + WORD_SIZE * i);
    return true;
}

const struct arch arch_aarch64 = {
    .name = "aarch64",
    .elf_machine = EM_AARCH64,
    .word_size = WORD_SIZE,
    .register_count = 32,
    .described_registers = 128,
    .sp = 31,
    .fp = 29,
    .return_column = 30,
    .code_address_mask = (UINT64_C(1) << 48) - 1,
    .perf_mask = (UINT64_C(1) << 33) - 1,
    .perf_pc = 32,
    .perf_of_dwarf = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
                      16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31},
    .capstone_arch = CS_ARCH_AARCH64,
    .capstone_mode = CS_MODE_ARM,
    .plt_slot = plt_slot,
    .ends_in_call = ends_in_call,
    .call_target = call_target,
    .read_jump = read_jump,
    .read_flow = read_flow,
    .signal_frame_rule = signal_frame_rule,
};

/* Unwinding x86-64 code without tables, by following it to a return. */
#include "machine_code.h"

#include "libsample/unwind/follow.h"
#include "libsample/unwind/step.h"

#ifdef __x86_64__

enum { START = 0x400000, SP = 0x10000, FP = SP + 0x100, BX = 0x333, CX = 0x222, LOST = 1 };

/* Each stack word points further up, so a value identifies the slot that it was loaded from. */
#define AT(address) ((address) + 0x400)

struct caller {
    enum rule_kind kind;
    uint64_t pc, sp;
    uint64_t fp, bx; /* 0 if unchanged */
};

struct example {
    const char *text;
    struct bytes code;
    struct caller expected;
};

#define EXAMPLE(text, ...) ((struct example){text, ASSEMBLED(text), {__VA_ARGS__}})
#define RETURNS_FROM(address) RULE_CODE, AT(address), (address) + 8

static struct bytes read_code(void *context, uint64_t address, uint8_t *room, size_t size)
{
    struct cursor in = cursor_at(*(struct bytes *)context, address - START, false);
    size = MIN(size, in.left);
    return (struct bytes){memcpy(room, in.at, size), size};
}

static uint64_t change_of(const struct registers *registers, unsigned number, uint64_t before)
{
    uint64_t value = register_known(registers, number) ? registers->values[number] : LOST;
    return value == before ? 0 : value;
}

static struct caller caller_by(const struct unwind_rule *rule)
{
    uint64_t words[512];
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = AT(SP + 8 * i);
    struct registers registers = {.pc = START};
    register_set(&registers, RSP, SP);
    register_set(&registers, RBP, FP);
    register_set(&registers, RBX, BX);
    register_set(&registers, RCX, CX);
    struct stack_copy stack = {SP, {(uint8_t *)words, sizeof words}};
    if (rule->kind == RULE_NONE || unwind_step(&arch_x86_64, rule, &stack, &registers) != STEP_DONE)
        return (struct caller){rule->kind};
    return (struct caller){rule->kind, registers.pc, change_of(&registers, RSP, 0),
                           change_of(&registers, RBP, FP), change_of(&registers, RBX, BX)};
}

/* The second search reuses the instructions that the first decoded. */
static void expect_callers(const struct example *examples, size_t count, bool is_leaf,
                           enum follow_limit limit)
{
    SCOPED(follower_free) struct follower follower = {.arch = &arch_x86_64};
    for (const struct example *example = examples; example < examples + count; example++) {
        SCOPED(decoded_code_free) struct decoded_code decoded = {0};
        struct code_source source = {(void *)&example->code, read_code, &decoded};
        for (int search = 0; search < 2; search++) {
            union unwind_rule_buffer buffer = {0};
            assert_ok(follow_to_return(&follower, &source, START, is_leaf, limit, &buffer.rule));
            struct caller got = caller_by(&buffer.rule), expected = example->expected;
            cr_expect(got.kind == expected.kind && got.pc == expected.pc && got.sp == expected.sp &&
                          got.fp == expected.fp && got.bx == expected.bx,
                      "%s: kind %d, pc %#lx, sp %#lx, fp %#lx, bx %#lx", example->text, got.kind,
                      got.pc, got.sp, got.fp, got.bx);
        }
    }
}

Test(follow, the_rule_gives_the_registers_at_the_return)
{
    const struct example examples[] = {
        EXAMPLE("ret", RETURNS_FROM(SP)),
        EXAMPLE("ret $16", RULE_CODE, AT(SP), SP + 24),
        EXAMPLE("add $24, %rsp; pop %rbx; pop %rbp; ret", RETURNS_FROM(SP + 40), AT(SP + 32),
                AT(SP + 24)),
        EXAMPLE("sub $-128, %rsp; popfq; ret", RETURNS_FROM(SP + 136)),
        EXAMPLE("leave; ret", RETURNS_FROM(FP + 8), AT(FP)),
        EXAMPLE("lea -8(%rbp), %rsp; pop %rbx; pop %rbp; ret", RETURNS_FROM(FP + 8), AT(FP),
                AT(FP - 8)),
        EXAMPLE("push %rbp; mov %rsp, %rbp; and $-32, %rsp; leave; ret", RETURNS_FROM(SP)),
        EXAMPLE("push %rbx; xor %ebx, %ebx; pushfq; pop %rax; pop %rbx; ret", RETURNS_FROM(SP)),
        EXAMPLE("push %rsp; pop %rsp; ret", RETURNS_FROM(SP)),
        EXAMPLE("mov 64(%rsp), %rsp; pop %rbx; ret", RETURNS_FROM(AT(SP + 64) + 8), 0,
                AT(AT(SP + 64))),
        EXAMPLE("mov (%rsp), %rax; mov 8(%rax), %rsp; ret", RETURNS_FROM(AT(AT(SP) + 8))),
        EXAMPLE("mov (%rsp), %rax; mov (%rax), %rax; mov (%rax), %rsp; ret", RULE_NONE),
        EXAMPLE("mov 8(%rsp), %rbx; add $4, %rbx; mov %rcx, %rbp; ret", RETURNS_FROM(SP), CX,
                AT(SP + 8) + 4),
        EXAMPLE("add $4, %rbx; mov -8(%rbp), %rbp; ret", RETURNS_FROM(SP), AT(FP - 8), BX + 4),
        EXAMPLE("xor %ebx, %ebx; lea 0(%rip), %rbp; ret", RETURNS_FROM(SP), LOST, LOST),
        EXAMPLE("and $-16, %rsp; ret", RULE_NONE),
        EXAMPLE("push %rax; ret", RULE_NONE),
        EXAMPLE("jmp *8(%rip)", RETURNS_FROM(SP)),
        EXAMPLE("ud2; ret", RULE_NONE),
    };
    expect_callers(examples, COUNT_OF(examples), true, FOLLOW_FAR);
}

Test(follow, a_return_address_that_is_moved_over_the_arguments_is_still_found)
{
#define DROP_ARGUMENTS "pop %rcx; add %r15, %rsp; push %rcx; ret"
    const struct example examples[] = {
        EXAMPLE("leave;" DROP_ARGUMENTS, RULE_CODE, AT(FP + 8), LOST, AT(FP)),
        EXAMPLE("add %r15, %rsp; push %rcx; ret", RULE_CODE, CX, LOST),
        EXAMPLE("je 1f;" DROP_ARGUMENTS "; 1: ret", RETURNS_FROM(SP)),
        EXAMPLE("push %rax; add %r15, %rsp; ret", RULE_NONE),
        EXAMPLE("pop %rcx; add $1, %rcx; add %r15, %rsp; push %rcx; ret", RULE_NONE),
    };
    expect_callers(examples, COUNT_OF(examples), true, FOLLOW_FAR);
    /* After a call that never returns, this is the next function's return. */
    expect_callers(&EXAMPLE("nop;" DROP_ARGUMENTS, RULE_NONE), 1, false, FOLLOW_FAR);
}

Test(follow, what_is_stored_in_the_frame_is_loaded_back)
{
    const struct example examples[] = {
        EXAMPLE("mov %rcx, 8(%rsp); mov 8(%rsp), %rbx; ret", RETURNS_FROM(SP), 0, CX),
        EXAMPLE("mov %rcx, -8(%rbp); mov -8(%rbp), %rbx; ret", RETURNS_FROM(SP), 0, CX),
        EXAMPLE("mov %rbp, 8(%rsp); mov %rcx, 8(%rsp); mov 8(%rsp), %rbx; ret", RETURNS_FROM(SP), 0,
                CX),
        EXAMPLE("movq $0, 8(%rsp); mov 8(%rsp), %rbx; ret", RETURNS_FROM(SP), 0, LOST),
        EXAMPLE("movq $0, (%rsp); ret", RULE_NONE),
        EXAMPLE("mov %rsp, %rax; and $-64, %rsp; mov %rax, 8(%rsp); mov 8(%rsp), %rsp; ret",
                RETURNS_FROM(SP)),
        EXAMPLE("mov %rsp, %rax; and $-64, %rsp; mov %rcx, 8(%rax); mov %rax, %rsp;"
                "mov 8(%rsp), %rbx; ret",
                RETURNS_FROM(SP), 0, CX),
        EXAMPLE("mov %rsp, %rax; and $-64, %rsp; mov %rax, 8(%rsp); and $-128, %rsp;"
                "mov 8(%rsp), %rsp; ret",
                RULE_NONE),
        EXAMPLE(".rept 40; add $8, %rdi; mov %rax, (%rdi); .endr; push %rcx; pop %rbx; ret",
                RETURNS_FROM(SP), 0, CX),
        EXAMPLE("push %rcx; .rept 40; push %rax; .endr; add $320, %rsp; pop %rbx; ret",
                RETURNS_FROM(SP), 0, CX),
    };
    expect_callers(examples, COUNT_OF(examples), true, FOLLOW_FAR);
}

Test(follow, branches_and_jumps_lead_to_the_return)
{
    const struct example examples[] = {
        EXAMPLE("jmp 1f; ret; 1: pop %rax; ret", RETURNS_FROM(SP + 8)),
        EXAMPLE("je 1f; ud2; 1: pop %rax; ret", RETURNS_FROM(SP + 8)),
        EXAMPLE("1: dec %rdi; jne 1b; pop %rax; ret", RETURNS_FROM(SP + 8)),
        EXAMPLE("1: pop %rax; jne 1b; ret", RULE_NONE),
        EXAMPLE("1: push %rax; jne 1b; leave; ret", RETURNS_FROM(FP + 8), AT(FP)),
        EXAMPLE("1: jmp 1b; ret", RULE_NONE),
        EXAMPLE("lea 1f(%rip), %rdx; add $1, %rdx; jmp *%rdx; 1: ret; pop %rax; ret",
                RETURNS_FROM(SP + 8)),
        EXAMPLE("pop %rax; jmp *%rcx", RULE_JUMP, CX, SP + 8),
        EXAMPLE("pop %rdx; jmp *%rdx", RULE_JUMP, AT(SP), SP + 8),
        EXAMPLE("je 1f; jmp *%rcx; 1: pop %rax; ret", RETURNS_FROM(SP + 8)),
        EXAMPLE("je 1f; jmp *%rcx; 1: jmp *%rbx", RULE_JUMP, CX, SP),
        EXAMPLE("mov (%rdi), %rdx; jmp *%rdx", RULE_NONE),
        EXAMPLE("shl $3, %rcx; jmp *%rcx", RULE_NONE),
        EXAMPLE("and $-16, %rsp; jmp *%rcx", RULE_NONE),
        EXAMPLE("jmp *(%rcx)", RULE_NONE),
        EXAMPLE("call *%rdi; jmp *%rax", RULE_NONE),
        EXAMPLE(".rept 80; lea 8(%rsp), %rsp; .endr; ret", RETURNS_FROM(SP + 640)),
    };
    expect_callers(examples, COUNT_OF(examples), true, FOLLOW_FAR);
}

Test(follow, a_return_in_the_function_after_a_noreturn_call_is_rejected)
{
    const struct example leaves[] = {
        EXAMPLE("call *%rdi; ret", RETURNS_FROM(SP)),
        EXAMPLE("call *%rdi; inc %rax; nop; ret", RETURNS_FROM(SP)),
        EXAMPLE("call *%rdi; nop; ret", RULE_NONE),
        EXAMPLE("call *%rdi; push %rbx; pop %rbx; ret", RULE_NONE),
        EXAMPLE("call *%rdi; push %rbx; call *%rsi; pop %rbx; ret", RULE_NONE),
        EXAMPLE("call *%rdi; nop; pop %rax; ret", RETURNS_FROM(SP + 8)),
        EXAMPLE("call *%rdi; pop %rax; call *%rsi; ret", RETURNS_FROM(SP + 8)),
        EXAMPLE("call *%rdi; pop %rax; call *%rsi; nop; ret", RULE_NONE),
        EXAMPLE("je 1f; call *%rdi; ret; 1: pop %rax; ret", RETURNS_FROM(SP + 8)),
        EXAMPLE("je 1f; push %rax; call *%rdi; 1: call *%rsi; pop %rax; ret", RETURNS_FROM(SP + 8)),
        EXAMPLE("nop; ret", RETURNS_FROM(SP)),
    };
    const struct example callers[] = {
        EXAMPLE("nop; ret", RULE_NONE),
        EXAMPLE("nop; pop %rax; ret", RETURNS_FROM(SP + 8)),
    };
    expect_callers(leaves, COUNT_OF(leaves), true, FOLLOW_FAR);
    expect_callers(callers, COUNT_OF(callers), false, FOLLOW_FAR);
}

Test(follow, each_instruction_limit_is_enforced)
{
    const struct example glances[] = {
        EXAMPLE("nop; nop; nop; ret", RETURNS_FROM(SP)),
        EXAMPLE("nop; nop; nop; nop; ret", RULE_NONE),
    };
    const struct example near[] = {
        EXAMPLE(".fill 900, 1, 0x90; ret", RETURNS_FROM(SP)),
        EXAMPLE(".fill 1100, 1, 0x90; ret", RULE_NONE),
        EXAMPLE("jmp *%rcx", RULE_NONE),
    };
    const struct example far = EXAMPLE(".fill 6000, 1, 0x90; ret", RETURNS_FROM(SP));
    expect_callers(glances, COUNT_OF(glances), true, FOLLOW_EPILOGUE);
    expect_callers(near, COUNT_OF(near), true, FOLLOW_NEAR);
    expect_callers(&far, 1, true, FOLLOW_FAR);
}

#endif

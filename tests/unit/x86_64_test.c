/* x86-64 instruction effects, calls, jumps and frame shapes. Examples in bytes run on any host. */
#include "machine_code.h"

#include "libsample/binary/arch/effect.h"

enum { HERE = 0x1000 };

struct example {
    const char *text;
    struct bytes code;
    int64_t expected[4];
};

#define END_OF(array) ((array) + COUNT_OF(array))
#define EXAMPLE(text, ...) ((struct example){text, ASSEMBLED(text), {__VA_ARGS__}})
#define ENCODED(text, code, ...) \
    ((struct example){text, {(const uint8_t *)(code), sizeof(code) - 1}, {__VA_ARGS__}})

Test(x86_64, a_vector_instruction_has_its_length_and_the_general_registers_that_it_writes)
{
    const struct example examples[] = {
        ENCODED("vzeroupper", "\xc5\xf8\x77", 0),
        ENCODED("vpaddd ymm0, ymm1, [rsp+rax*4+8]", "\xc5\xf5\xfe\x44\x84\x08", 0),
        ENCODED("vmovdqu64 zmm9, [rip+4096]", "\x62\x71\xfe\x48\x6f\x0d\x00\x10\x00\x00", 0),
        ENCODED("vpshufd xmm0, [rbp+512], 1", "\xc5\xf9\x70\x85\x00\x02\x00\x00\x01", 0),
        ENCODED("vpmovmskb ebx, ymm1", "\xc5\xfd\xd7\xd9", 1 << RBX),
        ENCODED("vcvttsd2si r12, xmm0", "\xc4\x61\xfb\x2c\xe0", 1 << R12),
        ENCODED("vcvttsd2usi rbx, xmm0", "\x62\xf1\xff\x08\x78\xd8", 1 << RBX),
        ENCODED("vmovq r12, xmm0", "\xc4\xc1\xf9\x7e\xc4", 1 << R12),
        ENCODED("vmovq [rbx], xmm0", "\xc5\xf9\xd6\x03", 0),
        ENCODED("vpextrq rbp, xmm0, 1", "\xc4\xe3\xf9\x16\xc5\x01", 1 << RBP),
        ENCODED("blsr rbx, rcx", "\xc4\xe2\xe0\xf3\xc9", 1 << RBX),
        ENCODED("mulx rbp, r12, rcx", "\xc4\xe2\x9b\xf6\xe9", 1 << RBP | 1 << R12),
        ENCODED("vpcmpistri xmm0, xmm1, 2", "\xc4\xe3\x79\x63\xc1\x02", 1 << RCX),
        ENCODED("rorx rbx, rcx, 3", "\xc4\xe3\xfb\xf0\xd9\x03", 1 << RBX),
    };
    for (const struct example *example = examples; example < END_OF(examples); example++) {
        struct bytes code = example->code;
        struct effect effect = x86_64_read_effect(NULL, code, 0);
        cr_expect(effect.size == code.size && effect.clobbers == example->expected[0], "%s",
                  example->text);
        code.size--;
        cr_expect_eq(x86_64_read_effect(NULL, code, 0).kind, EFFECT_STOP, "%s, truncated",
                     example->text);
    }
}

/* At the last instruction: sp_below, saved_fp_below, fp_below and fp_overwritten. */
static void expect_shapes(const struct example *examples, size_t count)
{
    for (const struct example *example = examples; example < examples + count; example++) {
        struct frame_shape got = {0};
        cr_assert(arch_x86_64.read_frame_shape(example->code, example->code.size - 1, &got));
        int64_t found[] = {got.sp_below, got.saved_fp_below, got.fp_below, got.fp_overwritten};
        cr_expect(!memcmp(found, example->expected, sizeof found), "%s: %d, %d, %d", example->text,
                  got.sp_below, got.saved_fp_below, got.fp_below);
    }
}

Test(x86_64, the_frame_shape_reflects_the_preceding_code)
{
    const struct example examples[] = {
        ENCODED("push rbx; sub rsp, 32; nop", "\x53\x48\x83\xec\x20\x90", 48),
        ENCODED("push rbx; sub rsp, 32; add rsp, 32; pop rbx; ret",
                "\x53\x48\x83\xec\x20\x48\x83\xc4\x20\x5b\xc3", 8),
        ENCODED("push rbp; mov rbp, rsp; push rbx; nop", "\x55\x48\x89\xe5\x53\x90", 24, 16, 16,
                true),
        ENCODED("push rbp; mov rbp, rsp; sub rsp, 32; mov rsp, rbp; nop",
                "\x55\x48\x89\xe5\x48\x83\xec\x20\x48\x89\xec\x90", 16, 16, 16, true),
        ENCODED("push rbp; mov rbp, rsp; sub rsp, 32; lea rsp, [rbp-8]; nop",
                "\x55\x48\x89\xe5\x48\x83\xec\x20\x48\x8d\x65\xf8\x90", 24, 16, 16, true),
        ENCODED("push rbp; mov rbp, rsp; sub rsp, 32; leave; ret",
                "\x55\x48\x89\xe5\x48\x83\xec\x20\xc9\xc3", 8),
        ENCODED("push rbp; mov rbp, rsp; sub rsp, rax; nop", "\x55\x48\x89\xe5\x48\x29\xc4\x90", 0,
                16, 16, true),
        ENCODED("push rbp; mov rbp, rdi; nop", "\x55\x48\x89\xfd\x90", 16, 16, 0, true),
        ENCODED("push rbx; je 1f; pop rbx; ret; 1: nop", "\x53\x74\x02\x5b\xc3\x90", 16),
        ENCODED("1: sub rsp, 4096; jne 1b; nop", "\x48\x81\xec\x00\x10\x00\x00\x75\xf7\x90", 0),
    };
    expect_shapes(examples, COUNT_OF(examples));
}

#ifdef __x86_64__

static struct effect effect_of(struct disassembler *disassembler, const struct example *example)
{
    if (!disassembler->current)
        assert_ok(disassembler_open(disassembler, &arch_x86_64));
    struct effect effect = x86_64_read_effect(disassembler, example->code, HERE);
    cr_expect_eq(effect.size, example->code.size, "%s", example->text);
    return effect;
}

Test(x86_64, a_move_has_its_register_its_base_and_its_offset)
{
    const struct example examples[] = {
        EXAMPLE("mov %r9, %rsi", EFFECT_SET, RSI, R9, 0),
        EXAMPLE("lea -24(%r13), %r14", EFFECT_SET, R14, R13, -24),
        EXAMPLE("add $300, %r10", EFFECT_SET, R10, R10, 300),
        EXAMPLE("sub $8, %r11", EFFECT_SET, R11, R11, -8),
        EXAMPLE("mov 16(%rdi), %r15", EFFECT_LOAD, R15, RDI, 16),
        EXAMPLE("mov %r8, -16(%rdx)", EFFECT_STORE, R8, RDX, -16),
        EXAMPLE("mov %ebx, 4(%r12)", EFFECT_STORE, NO_REGISTER, R12, 4),
    };
    SCOPED(disassembler_close) struct disassembler disassembler = {0};
    for (const struct example *example = examples; example < END_OF(examples); example++) {
        struct effect got = effect_of(&disassembler, example);
        int64_t found[] = {got.kind, got.reg, got.base, got.offset};
        cr_expect(!memcmp(found, example->expected, sizeof found) && !got.clobbers, "%s",
                  example->text);
    }
}

Test(x86_64, any_other_instruction_clobbers_the_registers_that_it_writes)
{
    const struct example examples[] = {
        EXAMPLE("mov %ecx, %ebp", 1 << RBP),
        EXAMPLE("mov $1, %bh", 1 << RBX),
        EXAMPLE("mov (%rax), %r12d", 1 << R12),
        EXAMPLE("mov (%rsp,%rax,8), %rbx", 1 << RBX),
        EXAMPLE("mov %fs:8(%rax), %rbx", 1 << RBX),
        EXAMPLE("mov 8(%rip), %rbx", 1 << RBX),
        EXAMPLE("mov %rbx, (%rsp,%rax)", 0),
        EXAMPLE("lea (%rsp,%rax), %rbp", 1 << RBP),
        EXAMPLE("add %rax, %rsp", 1 << RSP),
        EXAMPLE("add $1, %r13w", 1 << R13),
        EXAMPLE("addq $1, (%rbx)", 0),
        EXAMPLE("xchg %rbx, %rbp", 1 << RBX | 1 << RBP),
        EXAMPLE("xadd %rbx, %rbp", 1 << RBX | 1 << RBP),
        EXAMPLE("cmp %rbx, %rbp", 0),
        EXAMPLE("test %rbx, %rbp", 0),
        EXAMPLE("bt $1, %rbp", 0),
        EXAMPLE("mul %rbx", 1 << RAX | 1 << RDX),
        EXAMPLE("imul %rbx", 1 << RAX | 1 << RDX),
        EXAMPLE("div %rbx", 1 << RAX | 1 << RDX),
        EXAMPLE("idiv %rbx", 1 << RAX | 1 << RDX),
        EXAMPLE("imul %rbx, %rbp", 1 << RBP),
        EXAMPLE("cpuid", 1 << RAX | 1 << RBX | 1 << RCX | 1 << RDX),
        EXAMPLE("vcvtsd2si %xmm0, %edx", 1 << RDX),
        EXAMPLE("vcvtsd2usi %xmm0, %ecx", 1 << RCX),
        EXAMPLE("vcvttss2usi %xmm0, %ecx", 1 << RCX),
        EXAMPLE("vcvttps2udq %zmm0, %zmm3", 0),
        EXAMPLE(".byte 0x62, 0xf5, 0x7e, 0x08, 0x2d, 0xd8 # vcvtsh2si", 1 << RBX),
        EXAMPLE("vmovmskps %ymm0, %esi", 1 << RSI),
        EXAMPLE("kmovd %k1, %edi", 1 << RDI),
        EXAMPLE("vpextrw $1, %xmm0, %r8d", 1 << R8),
        EXAMPLE("vpextrb $1, %xmm0, %ebx", 1 << RBX),
        EXAMPLE("vextractps $1, %xmm0, %ebx", 1 << RBX),
        EXAMPLE("vpextrd $1, %xmm0, (%rbx)", 0),
        EXAMPLE("vmovd %xmm8, %ebp", 1 << RBP),
        EXAMPLE(".byte 0xc5, 0xfa, 0x7e, 0xc3 # vmovq between vectors", 0),
        EXAMPLE("andn %rax, %rcx, %rbx", 1 << RBX),
        EXAMPLE("pext %rax, %rcx, %rbx", 1 << RBX),
        EXAMPLE("shlx %rax, %rcx, %rsp", 1 << RSP),
        EXAMPLE("vpcmpestri $1, %xmm0, %xmm1", 1 << RCX),
        EXAMPLE("vpsrlw $1, %ymm0, %ymm1", 0),
        EXAMPLE("vpsrld $1, %ymm0, %ymm1", 0),
        EXAMPLE("vpsrlq $1, %ymm0, %ymm1", 0),
        EXAMPLE("vcmpps $1, %ymm0, %ymm1, %ymm2", 0),
        EXAMPLE("vshufps $1, %ymm0, %ymm1, %ymm2", 0),
        EXAMPLE("vpinsrw $1, %eax, %xmm1, %xmm2", 0),
        EXAMPLE("vmovdqu 64(,%rax,8), %ymm0", 0),
        EXAMPLE("vmovdqu 8(%rbp), %ymm0", 0),
    };
    SCOPED(disassembler_close) struct disassembler disassembler = {0};
    for (const struct example *example = examples; example < END_OF(examples); example++) {
        struct effect got = effect_of(&disassembler, example);
        cr_expect(got.kind == EFFECT_NONE && got.clobbers == example->expected[0], "%s: %d, %#x",
                  example->text, got.kind, got.clobbers);
    }
}

Test(x86_64, the_flow_of_control_has_its_kind_and_its_target)
{
    const struct example examples[] = {
        EXAMPLE("call .+100", EFFECT_CALL, HERE + 100),
        EXAMPLE("call *%rax", EFFECT_CALL),
        EXAMPLE("jmp .-16", EFFECT_JUMP, HERE - 16),
        EXAMPLE("jne .+300", EFFECT_BRANCH, HERE + 300),
        EXAMPLE("jrcxz .+9", EFFECT_BRANCH, HERE + 9),
        EXAMPLE("loop .-9", EFFECT_BRANCH, HERE - 9),
        EXAMPLE("loope .-9", EFFECT_BRANCH, HERE - 9),
        EXAMPLE("loopne .-9", EFFECT_BRANCH, HERE - 9),
        EXAMPLE("jmp *8(%rax)", EFFECT_JUMP_INDIRECT),
        EXAMPLE("jmp *8(%rip)", EFFECT_JUMP_AWAY),
        EXAMPLE("lea 9(%rip), %rax", EFFECT_ADDRESS, HERE + 7 + 9),
        EXAMPLE("nopl 8(%rax,%rax)", EFFECT_PADDING),
        EXAMPLE("rep ret", EFFECT_RETURN),
        EXAMPLE("int3", EFFECT_STOP),
        EXAMPLE("hlt", EFFECT_STOP),
        EXAMPLE("ud2", EFFECT_STOP),
        EXAMPLE("iretq", EFFECT_STOP),
        EXAMPLE("lretq", EFFECT_STOP),
        EXAMPLE("enter $0, $0", EFFECT_STOP),
        EXAMPLE(".byte 6", EFFECT_STOP),
    };
    SCOPED(disassembler_close) struct disassembler disassembler = {0};
    for (const struct example *example = examples; example < END_OF(examples); example++) {
        struct effect got = effect_of(&disassembler, example);
        cr_expect(got.kind == example->expected[0] && got.target == (uint64_t)example->expected[1],
                  "%s", example->text);
    }
    cr_expect_eq(x86_64_read_effect(&disassembler, ASSEMBLED(".long 0"), HERE).kind, EFFECT_STOP);
}

Test(x86_64, a_call_is_recognized_from_its_end_in_every_addressing_mode)
{
    const struct example examples[] = {
        EXAMPLE("call .-20", true, HERE - 5 - 20),
        EXAMPLE("nop; nop; call .+20", true, HERE - 5 + 20),
        EXAMPLE("call *%rax", true),
        EXAMPLE("call *%r12", true),
        EXAMPLE("call *%rbp", true),
        EXAMPLE("call *(%rax)", true),
        EXAMPLE("call *(%rsp)", true),
        EXAMPLE("call *8(%rbp)", true),
        EXAMPLE("call *8(%rsp)", true),
        EXAMPLE("call *512(%rax)", true),
        EXAMPLE("call *512(%rax,%rbx,8)", true),
        EXAMPLE("call *512(,%rbx,8)", true),
        EXAMPLE("call *512(%rip)", true),
        EXAMPLE("call *%rax; nop", false),
        EXAMPLE("call .+20; nop", false),
        EXAMPLE("jmp *%rax", false),
        EXAMPLE("jmp .+300", false),
        EXAMPLE("incq 8(%rax)", false),
    };
    for (const struct example *example = examples; example < END_OF(examples); example++)
        cr_expect(arch_x86_64.ends_in_call(example->code) == example->expected[0] &&
                      arch_x86_64.call_target(example->code, HERE) ==
                          (uint64_t)example->expected[1],
                  "%s", example->text);
}

Test(x86_64, any_jump_may_be_a_tail_call)
{
    const struct example examples[] = {
        EXAMPLE("jmp .-20", true, HERE - 20), EXAMPLE("jmp .-300", true, HERE - 300),
        EXAMPLE("jo .+20", true, HERE + 20),  EXAMPLE("jg .+300", true, HERE + 300),
        EXAMPLE("jmp *%rax", true),           EXAMPLE("jmp *8(%rip)", true),
        EXAMPLE("call *%rax", false),         EXAMPLE("call .+20", false),
        EXAMPLE("sete 300(%rax)", false),     EXAMPLE(".byte 0xe9, 0, 0", false),
    };
    for (const struct example *example = examples; example < END_OF(examples); example++) {
        struct jump jump;
        bool is_jump = arch_x86_64.read_jump(example->code, HERE, &jump);
        cr_expect(is_jump == example->expected[0] &&
                      (!is_jump ||
                       (jump.address == HERE && jump.target == (uint64_t)example->expected[1])),
                  "%s", example->text);
    }
}

Test(x86_64, a_frames_shape_follows_branches_and_only_what_writes_its_pointers)
{
    const struct example examples[] = {
        EXAMPLE("pushfq; pushfq; popfq; nop", 16),
        EXAMPLE("push %rbx; cmp %rax, %rsp; test %rax, %rsp; cmp $0, %rbp; test %ebp, %ebp; nop",
                16),
        EXAMPLE("push %rbp; push %rbp; nop", 24, 16),
        EXAMPLE("xor %ebp, %ebp; push %rbp; nop", 16, 0, 0, true),
        EXAMPLE("push %rbx; push %rbp; mov %rsp, %rbp; nop", 24, 24, 24, true),
        EXAMPLE("push %rbp; push %rbx; mov %rsp, %rbp; nop", 24, 16, 0, true),
        EXAMPLE("push %rbp; mov %rsp, %rbp; add $8, %rbp; nop", 16, 16, 0, true),
        EXAMPLE("push %rbp; mov %rsp, %rbp; pop %rbp; ret", 8),
        EXAMPLE("and $-16, %rsp; push %rbp; mov %rsp, %rbp; nop", 0, 16, 0, true),
        EXAMPLE("push %rbp; mov %rbp, %rsp; nop", 0, 16),
        EXAMPLE("push %rbx; lea -8(%rbp), %rsp; nop", 0),
        EXAMPLE("je 1f; push %rbx; call *%rax; 1: nop", 8),
        EXAMPLE("push %rbx; jmp *%rax; pop %rbx; ret; nop", 16),
        EXAMPLE("push %rbx; je 1f; 1: pop %rbx; jmp .+300; nop", 16),
        EXAMPLE("pop %rax; pop %rax; nop", 0),
    };
    expect_shapes(examples, COUNT_OF(examples));
    struct frame_shape shape;
    struct bytes broken = ASSEMBLED("push %rbx; nop; .byte 6; nop");
    cr_expect(arch_x86_64.read_frame_shape(broken, 1, &shape) && !shape.sp_below);
    cr_expect_not(arch_x86_64.read_frame_shape(broken, 2, &shape));
}

Test(x86_64, a_listing_has_direct_branch_targets_and_continues_past_data)
{
    struct bytes code = ASSEMBLED("call .+32; .byte 6; push $0x1234; jmp *0x20(%rip); jne .; ret");
    const struct instruction expected[] = {
        {HERE, 5, HERE + 32, "call    0x1020"},
        {HERE + 5, 1, 0, "(not decoded: 06)"},
        {HERE + 6, 5, 0, "push    0x1234"},
        {HERE + 11, 6, 0, "jmp     qword ptr [rip + 0x20]"},
        {HERE + 17, 2, HERE + 17, "jne     0x1011"},
        {HERE + 19, 1, 0, "ret"},
    };
    SCOPED(disassembler_close) struct disassembler disassembler = {0};
    assert_ok(disassembler_open(&disassembler, &arch_x86_64));
    uint64_t address = HERE;
    for (const struct instruction *next = expected; next < expected + COUNT_OF(expected); next++) {
        struct instruction got = disassembler_read(&disassembler, &arch_x86_64, &code, &address);
        cr_expect(got.address == next->address && got.size == next->size &&
                      got.target == next->target && equal(got.text, next->text),
                  "%s", got.text);
    }
}

#endif

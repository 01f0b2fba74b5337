/* What the readers of x86-64 code make of single instructions and of small functions. */
#include "support.h"

#include "libsample/binary/arch/arch.h"
#include "libsample/binary/arch/effect.h"

enum { RCX = 2, RBX = 3, RBP = 6, R12 = 12 }; /* as DWARF numbers them */

#define CODE(text)                                \
    {                                             \
        (const uint8_t *)(text), sizeof(text) - 1 \
    }

Test(x86_64, a_vector_instruction_has_its_length_and_the_general_registers_that_it_writes)
{
    const struct {
        const char *text;
        struct bytes code;
        uint32_t clobbers;
    } cases[] = {
        {"vzeroupper", CODE("\xc5\xf8\x77"), 0},
        {"vpaddd ymm0, ymm1, [rsp+rax*4+8]", CODE("\xc5\xf5\xfe\x44\x84\x08"), 0},
        {"vmovdqu64 zmm9, [rip+4096]", CODE("\x62\x71\xfe\x48\x6f\x0d\x00\x10\x00\x00"), 0},
        {"vpshufd xmm0, [rbp+512], 1", CODE("\xc5\xf9\x70\x85\x00\x02\x00\x00\x01"), 0},
        {"vpmovmskb ebx, ymm1", CODE("\xc5\xfd\xd7\xd9"), 1 << RBX},
        {"vcvttsd2si r12, xmm0", CODE("\xc4\x61\xfb\x2c\xe0"), 1 << R12},
        {"vcvttsd2usi rbx, xmm0", CODE("\x62\xf1\xff\x08\x78\xd8"), 1 << RBX},
        {"vmovq r12, xmm0", CODE("\xc4\xc1\xf9\x7e\xc4"), 1 << R12},
        {"vmovq [rbx], xmm0", CODE("\xc5\xf9\xd6\x03"), 0},
        {"vpextrq rbp, xmm0, 1", CODE("\xc4\xe3\xf9\x16\xc5\x01"), 1 << RBP},
        {"blsr rbx, rcx", CODE("\xc4\xe2\xe0\xf3\xc9"), 1 << RBX},
        {"mulx rbp, r12, rcx", CODE("\xc4\xe2\x9b\xf6\xe9"), 1 << RBP | 1 << R12},
        {"vpcmpistri xmm0, xmm1, 2", CODE("\xc4\xe3\x79\x63\xc1\x02"), 1 << RCX},
        {"rorx rbx, rcx, 3", CODE("\xc4\xe3\xfb\xf0\xd9\x03"), 1 << RBX},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct bytes code = cases[i].code;
        struct effect effect = x86_64_read_effect(NULL, code, 0);
        cr_expect(effect.size == code.size && effect.clobbers == cases[i].clobbers, "%s",
                  cases[i].text);
        code.size--;
        cr_expect_eq(x86_64_read_effect(NULL, code, 0).kind, EFFECT_STOP, "%s, cut", cases[i].text);
    }
}

/* At the last instruction. A distance of 0 is not known. */
Test(x86_64, a_frame_has_the_shape_that_the_code_before_gave_it)
{
    const struct {
        const char *text;
        struct bytes code;
        int32_t sp_below, saved_fp_below, fp_below;
    } cases[] = {
        {"push rbx; sub rsp, 32; nop", CODE("\x53\x48\x83\xec\x20\x90"), 48, 0, 0},
        {"push rbx; sub rsp, 32; add rsp, 32; pop rbx; ret",
         CODE("\x53\x48\x83\xec\x20\x48\x83\xc4\x20\x5b\xc3"), 8, 0, 0},
        {"push rbp; mov rbp, rsp; push rbx; nop", CODE("\x55\x48\x89\xe5\x53\x90"), 24, 16, 16},
        {"push rbp; mov rbp, rsp; sub rsp, 32; mov rsp, rbp; nop",
         CODE("\x55\x48\x89\xe5\x48\x83\xec\x20\x48\x89\xec\x90"), 16, 16, 16},
        {"push rbp; mov rbp, rsp; sub rsp, 32; lea rsp, [rbp-8]; nop",
         CODE("\x55\x48\x89\xe5\x48\x83\xec\x20\x48\x8d\x65\xf8\x90"), 24, 16, 16},
        {"push rbp; mov rbp, rsp; sub rsp, 32; leave; ret",
         CODE("\x55\x48\x89\xe5\x48\x83\xec\x20\xc9\xc3"), 8, 0, 0},
        {"push rbp; mov rbp, rsp; sub rsp, rax; nop", CODE("\x55\x48\x89\xe5\x48\x29\xc4\x90"), 0,
         16, 16},
        {"push rbp; mov rbp, rdi; nop", CODE("\x55\x48\x89\xfd\x90"), 16, 16, 0},
        {"push rbx; je 1f; pop rbx; ret; 1: nop", CODE("\x53\x74\x02\x5b\xc3\x90"), 16, 0, 0},
        {"1: sub rsp, 4096; jne 1b; nop", CODE("\x48\x81\xec\x00\x10\x00\x00\x75\xf7\x90"), 0, 0,
         0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct frame_shape shape = {0};
        cr_assert(arch_x86_64.read_frame_shape(cases[i].code, cases[i].code.size - 1, &shape));
        cr_expect(shape.sp_below == cases[i].sp_below &&
                      shape.saved_fp_below == cases[i].saved_fp_below &&
                      shape.fp_below == cases[i].fp_below,
                  "%s: %d, %d, %d", cases[i].text, shape.sp_below, shape.saved_fp_below,
                  shape.fp_below);
    }
}

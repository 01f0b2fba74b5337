/* Its unwind table finds the frame through a word below the stack pointer, as OpenSSL's SHA-512
 * does. */
#include "burn.h"

__asm__(".text\n.globl digest\n.type digest, @function\ndigest: .cfi_startproc\n"
        "mov %rsp, %rax\n .cfi_def_cfa_register %rax\n sub $128, %rsp\n and $-32, %rsp\n"
        "mov %rax, -16(%rsp)\n .cfi_escape 0x0f, 5, 0x77, 0x70, 0x06, 0x23, 8\n xor %eax, %eax\n"
        "1: dec %rdi\n jnz 1b\n mov -16(%rsp), %rsp\n .cfi_def_cfa %rsp, 8\n ret\n"
        ".cfi_endproc\n.size digest, . - digest\n");

void digest(long turns);

int main(void)
{
    FOR_CPU_SECONDS(0.3)
    digest(TURNS(400000));
    return 0;
}

/*
 * Hand-written routines without unwind tables, sizes or types, as codecs have them. With -DLIBRARY
 * it is the library; otherwise the program, which gives each routine a third of its time.
 */
#include "burn.h"

void first(long turns), second(long turns), third(long turns);

#ifdef LIBRARY

#define LOOP "1: dec %rdi\n jnz 1b\n"
#define HIDDEN(name) ".p2align 6\n.globl " #name "\n.hidden " #name "\n" #name ":\n"

__asm__(".text\n.globl never_runs\nnever_runs: ret\n"
        /* It keeps the old stack pointer in its frame, where only the code says. */
        HIDDEN(realigns) "push %rbx\n mov %rsp, %rax\n sub $200, %rsp\n and $-64, %rsp\n"
                         "mov %rax, 64(%rsp)\n mov %rdi, %rbp\n" LOOP
                         "mov 64(%rsp), %rsp\n pop %rbx\n ret\n"
        /* An earlier call has left a return address in its frame. */
        HIDDEN(has_stale_frame) "call helper\n sub $24, %rsp\n jmp 2f\n"
                                "3: nop\n 2: dec %rdi\n jnz 3b\n add $24, %rsp\n ret\n" /**/
        HIDDEN(calls_on) "push %r12\n call leaf\n pop %r12\n ret\n"                     /**/
        HIDDEN(leaf) LOOP "ret\n"                                                       /**/
        HIDDEN(helper) "ret\n");

#define CALLS(caller, routine)                                                       \
    KEPT void caller(long turns)                                                     \
    {                                                                                \
        __asm__ volatile("call " #routine : "+D"(turns) : : "rax", "rbp", "memory"); \
        __asm__ volatile("call getpid@plt" : : : "rax", "rcx", "r11", "memory");     \
    }

CALLS(first, realigns)
CALLS(second, has_stale_frame)
CALLS(third, calls_on)

#else

int main(void)
{
    void (*const routines[])(long) = {first, second, third};
    for (int i = 0; i < 3; i++)
        FOR_CPU_SECONDS(0.12)
    routines[i](TURNS(400000));
    return 0;
}

#endif

/*
 * Captures the calling thread's registers and stack, for the recorder to unwind.
 *
 * Only memory that is certain to stay mapped is copied: up to the top of a stack that the kernel or
 * the C library allocated. Any other stack, such as a coroutine or signal stack, is foreign: its
 * top is unknown, and another thread may unmap the next page. The copy then stops at the end of the
 * page, and the recorder reads the rest from outside the process.
 */
#pragma once

#include "preload.h"

struct stack_copy {
    size_t size;
    bool is_foreign;
};

/* Call on the main thread. */
void stack_start(void);
/* Notes an unreadable page. If it lies among this thread's frames, all stacks count as foreign. */
void stack_note_guard_page(const void *page);
struct stack_copy copy_stack(uint64_t *into, uintptr_t sp, size_t limit);

/* Fills the `registers` of a `struct allocation_message`, and returns the stack pointer. */
ALWAYS_INLINE uintptr_t save_registers(uint64_t *registers)
{
    uintptr_t sp;
#ifdef __x86_64__
    __asm__ volatile("lea 0(%%rip), %0; mov %0, (%1); mov %%rsp, 8(%1); mov %%rbx, 16(%1);"
                     "mov %%rbp, 24(%1); mov %%r12, 32(%1); mov %%r13, 40(%1); mov %%r14, 48(%1);"
                     "mov %%r15, 56(%1); mov %%rsp, %0"
                     : "=&a"(sp)
                     : "D"(registers)
                     : "memory");
#else
    __asm__ volatile("adr x16, .; mov x17, sp; stp x16, x17, [%1]; stp x19, x20, [%1, 16];"
                     "stp x21, x22, [%1, 32]; stp x23, x24, [%1, 48]; stp x25, x26, [%1, 64];"
                     "stp x27, x28, [%1, 80]; stp x29, x30, [%1, 96]; mov %0, sp"
                     : "=r"(sp)
                     : "r"(registers)
                     : "x16", "x17", "memory");
#endif
    return sp;
}

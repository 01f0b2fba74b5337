#include "stack.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SMALLEST_PAGE = 4096, KERNEL_SIGSET_SIZE = 8, ABOVE_FIRST_FRAME = 64 };

extern void *__libc_stack_end __attribute__((weak)); /* NOLINT: the loader's name */

/* A thread's descriptor lies at the top of its stack. A coroutine's stack has no known top. */
static size_t size_to_top(uintptr_t sp, size_t most)
{
    uintptr_t tops[] = {(uintptr_t)__libc_stack_end + ABOVE_FIRST_FRAME, (uintptr_t)pthread_self()};
    for (size_t i = 0; i < sizeof tops / sizeof *tops; i++)
        most = tops[i] - sp < most ? tops[i] - sp : most;
    return most;
}

/*
 * Sandboxes may kill for process_vm_readv, but allow rt_sigprocmask, which shows whether a page can
 * be read: the kernel reads the mask before it minds the rest.
 */
static size_t copy_readable(uint8_t *into, uintptr_t from, size_t size)
{
    size_t done = 0;
    for (; done + sizeof(uint64_t) <= size; done += sizeof(uint64_t)) {
        if ((from + done) % SMALLEST_PAGE == 0 &&
            syscall(SYS_rt_sigprocmask, -1, from + done, NULL, KERNEL_SIGSET_SIZE) != 0 &&
            errno == EFAULT)
            break;
        *(uint64_t *)(into + done) = *(volatile uint64_t *)(from + done);
    }
    return done;
}

size_t stack_capture(struct noted_stack *stack, size_t most)
{
#ifdef __x86_64__
    __asm__ volatile("lea 0(%%rip), %%rax; mov %%rax, (%0); mov %%rsp, 8(%0); mov %%rbx, 16(%0);"
                     "mov %%rbp, 24(%0); mov %%r12, 32(%0); mov %%r13, 40(%0); mov %%r14, 48(%0);"
                     "mov %%r15, 56(%0)"
                     :
                     : "D"(stack->registers)
                     : "rax", "memory");
#else
    __asm__ volatile("adr x16, .; mov x17, sp; stp x16, x17, [%0]; stp x19, x20, [%0, 16];"
                     "stp x21, x22, [%0, 32]; stp x23, x24, [%0, 48]; stp x25, x26, [%0, 64];"
                     "stp x27, x28, [%0, 80]; stp x29, x30, [%0, 96]"
                     :
                     : "r"(stack->registers)
                     : "x16", "x17", "memory");
#endif
    uintptr_t sp = stack->registers[1];
    return copy_readable(stack->copy, sp,
                         size_to_top(sp, most < LARGEST_PAYLOAD ? most : LARGEST_PAYLOAD));
}

#include "stopped.h"

#ifdef __x86_64__
#include <sys/ptrace.h>

enum { CODE_SEGMENT_64 = 0x33, SYSCALL_SIZE = 2 };

bool stopped_read(struct stopped *thread, enum stop_kind kind)
{
    const struct user_regs_struct *r = &thread->registers;
    (void)kind;
    if (ptrace(PTRACE_GETREGS, thread->tid, 0, r) != 0)
        return false;
    thread->is_32_bit = r->cs != CODE_SEGMENT_64;
    thread->in_call = (int32_t)r->orig_rax >= 0;
    thread->call = (struct system_call){thread->is_32_bit ? -1 : (int32_t)r->orig_rax,
                                        {r->rdi, r->rsi, r->rdx, r->r10, r->r8, r->r9}};
    thread->result = thread->is_32_bit ? (int32_t)r->rax : (int64_t)r->rax;
    thread->return_pc = r->rip;
    return true;
}

bool stopped_registers(const struct stopped *thread, struct registers *registers)
{
    const struct user_regs_struct *r = &thread->registers;
    *registers = (struct registers){
        .pc = r->rip,
        .known = (1u << 17) - 1,
        .values = {r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi, r->rbp, r->rsp, r->r8, r->r9,
                   r->r10, r->r11, r->r12, r->r13, r->r14, r->r15, r->rip},
    };
    return !thread->is_32_bit;
}

void stopped_set_result(const struct stopped *thread, int64_t result)
{
    struct user_regs_struct r = thread->registers;
    r.rax = (uint64_t)result;
    ptrace(PTRACE_SETREGS, thread->tid, 0, &r);
}

void stopped_make_call(const struct stopped *thread, const struct system_call *call)
{
    struct user_regs_struct r = thread->registers;
    unsigned long long *arguments[] = {&r.rdi, &r.rsi, &r.rdx, &r.r10, &r.r8, &r.r9};
    for (size_t i = 0; i < COUNT_OF(arguments); i++)
        *arguments[i] = call->arguments[i];
    r.rax = r.orig_rax = (uint64_t)call->number;
    r.rip -= SYSCALL_SIZE;
    ptrace(PTRACE_SETREGS, thread->tid, 0, &r);
}

void stopped_restart_call(const struct stopped *thread)
{
    stopped_set_result(thread, -ERESTARTNOHAND);
}
#endif

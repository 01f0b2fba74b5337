#include "stopped.h"

#ifdef __x86_64__
#include <sys/ptrace.h>
#include <sys/syscall.h>

enum { CODE_SEGMENT_64 = 0x33, SYSCALL_SIZE = 2, SYSCALL_CODE = 0x050f, RESUME_FLAG = 1 << 16 };

#define NO_CALL UINT64_MAX
/* mov $SYS_execve, %eax; syscall; hlt */
#define EXEC_CODE UINT64_C(0xf4050f0000003bb8)

/* A second signal can arrive after the kernel has moved the pc back to restart a call. */
static bool is_stepped_back(const struct stopped *thread)
{
    const struct user_regs_struct *r = &thread->registers;
    if (thread->kind > STOP_ON_REQUEST || (r->rax != r->orig_rax && r->rax != SYS_restart_syscall))
        return false;
    errno = 0;
    uint16_t code = (uint16_t)ptrace(PTRACE_PEEKTEXT, thread->tid, r->rip, 0);
    return errno || code == SYSCALL_CODE;
}

bool stopped_read(struct stopped *thread)
{
    const struct user_regs_struct *r = &thread->registers;
    if (ptrace(PTRACE_GETREGS, thread->tid, 0, r) != 0)
        return false;
    thread->is_32_bit = r->cs != CODE_SEGMENT_64;
    /* io_uring's workers have their creator's registers, except for the pc. */
    thread->in_call = (int32_t)r->orig_rax >= 0 && r->rip && !is_stepped_back(thread);
    thread->call = (struct system_call){
        (int32_t)r->orig_rax, .arguments = {r->rdi, r->rsi, r->rdx, r->r10, r->r8, r->r9}};
    thread->result = thread->is_32_bit ? (int32_t)r->rax : (int64_t)r->rax;
    thread->return_pc = r->rip;
    thread->sp = r->rsp;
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
        .is_compat = thread->is_32_bit,
    };
    return true;
}

/* The processor sets the resume flag in a fault, but also when an interrupt suspends a string
 * instruction: `rep`, any `rex` prefix, and an opcode from `movs` to `scas`. */
enum fault_evidence stopped_fault_evidence(const struct stopped *thread)
{
    if (!(thread->registers.eflags & RESUME_FLAG))
        return FAULT_NONE;
    uint64_t code = (uint64_t)ptrace(PTRACE_PEEKTEXT, thread->tid, thread->registers.rip, 0);
    uint8_t opcode = (uint8_t)(code >> ((code & 0xf000) == 0x4000 ? 16 : 8));
    return (code & 0xfe) == 0xf2 && opcode >= 0xa4 && opcode <= 0xaf ? FAULT_POSSIBLE : FAULT_SEEN;
}

/* A single request writes all registers, so the tracer's death cannot leave them inconsistent. */
static bool write_registers(struct stopped *thread, const struct system_call *call)
{
    struct user_regs_struct *r = &thread->registers;
    unsigned long long *arguments[] = {&r->rdi, &r->rsi, &r->rdx, &r->r10, &r->r8, &r->r9};
    for (size_t i = 0; i < COUNT_OF(arguments); i++)
        *arguments[i] = call->arguments[i];
    return ptrace(PTRACE_SETREGS, thread->tid, 0, r) == 0;
}

void stopped_end_call(struct stopped *thread, const struct system_call *call, uint64_t return_pc,
                      int64_t result)
{
    thread->registers.orig_rax = (uint64_t)call->number;
    thread->registers.rax = (uint64_t)result;
    thread->registers.rip = return_pc;
    write_registers(thread, call);
}

void stopped_make_call(struct stopped *thread, const struct system_call *call, uint64_t return_pc)
{
    thread->registers.orig_rax = NO_CALL;
    thread->registers.rax = (uint64_t)call->number;
    thread->registers.rip = return_pc - SYSCALL_SIZE;
    write_registers(thread, call);
}

bool stopped_cancel_call(struct stopped *thread)
{
    stopped_make_call(thread, &thread->call, thread->return_pc);
    return true;
}

bool stopped_repeat_breakpoint(struct stopped *thread)
{
    thread->registers.eflags &= ~(uint64_t)RESUME_FLAG;
    return write_registers(thread, &thread->call);
}

bool stopped_repeat_exec(struct stopped *thread, uint64_t path, uint64_t arguments,
                         uint64_t environment)
{
    return !thread->is_32_bit &&
           ptrace(PTRACE_POKETEXT, thread->tid, thread->registers.rip, EXEC_CODE) == 0 &&
           write_registers(thread,
                           &(struct system_call){.arguments = {path, arguments, environment}});
}
#endif

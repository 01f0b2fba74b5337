/*
 * Before a stop on the return to user mode, the arm64 kernel clears the system call number, and
 * moves the pc back to the `svc` if it will restart the call. The result has replaced the first
 * argument. So at such a stop, the call is inferred from the code at the pc.
 */
#include "stopped.h"

#ifdef __aarch64__
#include "libsample/base/hash.h"
#include "libsample/record/offcpu/sampler.h"
#include "libsample/record/os/procfs.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#define SVC UINT32_C(0xd4000001)
/* mov x0, x3; svc #0. The exec that is in progress will overwrite x0 with its result. */
#define EXEC_CODE ((uint64_t)SVC << 32 | UINT32_C(0xaa0303e0))
enum { SVC_SIZE = 4, CALL_NUMBER = 8, PC_32_BIT = 15, NO_CALL = -1 };

static bool write_registers(struct stopped *thread)
{
    return ptrace(PTRACE_SETREGSET, thread->tid, NT_PRSTATUS,
                  &(struct iovec){&thread->registers, sizeof thread->registers}) == 0;
}

static void set_call_number(uint32_t tid, int number)
{
    ptrace(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL, &(struct iovec){&number, sizeof number});
}

/* The kernel keeps the argument, and /proc shows it while the thread appears to be in a call. */
static bool read_first_argument(struct stopped *thread)
{
    char text[256];
    set_call_number(thread->tid, (int)thread->call.number);
    bool is_read = task_read(thread->pid, thread->tid, "syscall", text, sizeof text);
    set_call_number(thread->tid, NO_CALL);
    struct system_call shown = system_call_parse(is_read ? text : "-1");
    thread->call.arguments[0] = shown.arguments[0];
    return shown.number >= 0;
}

/* Omits x0, which contains the result. */
static uint64_t hash_registers(const struct user_regs_struct *registers)
{
    uint64_t hash = registers->sp;
    for (size_t i = 1; i < COUNT_OF(registers->regs); i++)
        hash = hash_int(hash) + registers->regs[i];
    return hash;
}

/* sigreturn restores an interrupted call's registers, but not its original first argument. */
static bool is_back_from_handler(const struct stopped *thread)
{
    const struct call_history *history = thread->history;
    uint64_t registers = hash_registers(&thread->registers);
    for (size_t age = 1; age <= MIN(history->signal_count, (size_t)REMEMBERED_HANDLERS); age++) {
        size_t slot = (history->signal_count - age) % REMEMBERED_HANDLERS;
        if (history->before_signals[slot].registers == registers)
            return history->before_signals[slot].first_argument != thread->call.arguments[0];
    }
    return false;
}

static void remember_call(const struct stopped *thread, const struct system_call *call)
{
    if (thread->kind != STOP_FOR_SIGNAL)
        return;
    struct call_history *history = thread->history;
    size_t slot = history->signal_count++ % REMEMBERED_HANDLERS;
    history->before_signals[slot].registers = hash_registers(&thread->registers);
    history->before_signals[slot].first_argument = call->arguments[0];
}

static void read_call_in_progress(struct stopped *thread)
{
    int number = NO_CALL;
    ptrace(PTRACE_GETREGSET, thread->tid, NT_ARM_SYSTEM_CALL,
           &(struct iovec){&number, sizeof number});
    thread->call.number = number;
    thread->in_call = number != NO_CALL;
}

static void infer_call(struct stopped *thread)
{
    const struct user_regs_struct *r = &thread->registers;
    errno = 0;
    uint64_t code = (uint64_t)ptrace(PTRACE_PEEKTEXT, thread->tid, r->pc - SVC_SIZE, 0);
    bool is_past = (uint32_t)code == SVC;
    if (errno || (!is_past && code >> 32 != SVC))
        return;
    thread->call.number = (int)r->regs[CALL_NUMBER];
    if (!is_past) {
        thread->return_pc += SVC_SIZE;
        thread->result = -ERESTARTSYS;
    }
    thread->in_call = !is_past || (read_first_argument(thread) && !is_back_from_handler(thread));
    if (thread->in_call)
        remember_call(thread, &thread->call);
}

bool stopped_read(struct stopped *thread)
{
    const struct user_regs_struct *r = &thread->registers;
    struct iovec room = {&thread->registers, sizeof thread->registers};
    if (ptrace(PTRACE_GETREGSET, thread->tid, NT_PRSTATUS, &room) != 0)
        return false;
    thread->is_32_bit = room.iov_len < sizeof thread->registers;
    thread->in_call = false;
    thread->call.number = NO_CALL;
    if (thread->is_32_bit)
        return true;
    memcpy(thread->call.arguments, r->regs, sizeof thread->call.arguments);
    thread->result = (int64_t)r->regs[0];
    thread->return_pc = r->pc;
    thread->sp = r->sp;
    (thread->kind <= STOP_ON_REQUEST ? infer_call : read_call_in_progress)(thread);
    return true;
}

/* A fault leaves no trace in the registers. */
enum fault_evidence stopped_fault_evidence(const struct stopped *thread)
{
    (void)thread;
    return FAULT_NONE;
}

bool stopped_registers(const struct stopped *thread, struct registers *registers)
{
    const struct user_regs_struct *r = &thread->registers;
    uint32_t narrow[PC_32_BIT + 1];
    memcpy(narrow, r, sizeof narrow);
    *registers = (struct registers){.pc = thread->is_32_bit ? narrow[PC_32_BIT] : r->pc};
    if (thread->is_32_bit)
        return false;
    for (unsigned i = 0; i < COUNT_OF(r->regs); i++)
        register_set(registers, i, r->regs[i]);
    register_set(registers, arch_aarch64.sp, r->sp);
    return true;
}

static void load_call(struct stopped *thread, const struct system_call *call, uint64_t pc)
{
    memcpy(thread->registers.regs, call->arguments, sizeof call->arguments);
    thread->registers.regs[CALL_NUMBER] = (uint64_t)call->number;
    thread->registers.pc = pc;
}

void stopped_end_call(struct stopped *thread, const struct system_call *call, uint64_t return_pc,
                      int64_t result)
{
    load_call(thread, call, return_pc);
    thread->registers.regs[0] = (uint64_t)result;
    remember_call(thread, call);
    write_registers(thread);
}

void stopped_make_call(struct stopped *thread, const struct system_call *call, uint64_t return_pc)
{
    load_call(thread, call, return_pc - SVC_SIZE);
    write_registers(thread);
}

bool stopped_cancel_call(struct stopped *thread)
{
    if (thread->is_32_bit)
        return false;
    stopped_make_call(thread, &thread->call, thread->return_pc);
    set_call_number(thread->tid, NO_CALL);
    return true;
}

bool stopped_repeat_breakpoint(struct stopped *thread)
{
    (void)thread; /* calls are not timed on this processor */
    return false;
}

bool stopped_repeat_exec(struct stopped *thread, uint64_t path, uint64_t arguments,
                         uint64_t environment)
{
    uint64_t pc = thread->registers.pc;
    if (thread->is_32_bit || ptrace(PTRACE_POKETEXT, thread->tid, pc, EXEC_CODE) != 0)
        return false;
    load_call(thread,
              &(struct system_call){SYS_execve, .arguments = {0, arguments, environment, path}},
              pc);
    return write_registers(thread);
}
#endif

/*
 * Before it stops a thread on the way out of a system call, this kernel forgets the call's number,
 * and steps back to the `svc` if it means to restart it. The result has replaced the first
 * argument. So a call is told by the code at the pc, and restarted by hand.
 */
#include "stopped.h"

#ifdef __aarch64__
#include "libsample/base/hash.h"
#include "libsample/record/procfs.h"
#include "libsample/record/waits/look.h"

#include <elf.h>
#include <errno.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#define SVC UINT32_C(0xd4000001)
enum { SVC_SIZE = 4, IS_EXIT = 7, CALL_NUMBER = 8, PC_32_BIT = 15 };

static void write_registers(uint32_t tid, struct user_regs_struct *registers)
{
    ptrace(PTRACE_SETREGSET, tid, NT_PRSTATUS, &(struct iovec){registers, sizeof *registers});
}

static void set_call_number(uint32_t tid, int number)
{
    ptrace(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL, &(struct iovec){&number, sizeof number});
}

/* The kernel still has it, and shows it for as long as the thread seems to be in a call. */
static bool read_first_argument(struct stopped *thread)
{
    char text[256];
    set_call_number(thread->tid, (int)thread->call.number);
    bool is_read = task_read(thread->pid, thread->tid, "syscall", text, sizeof text);
    set_call_number(thread->tid, -1);
    struct system_call shown = system_call_parse(is_read ? text : "-1");
    thread->call.arguments[0] = shown.arguments[0];
    return shown.number >= 0;
}

static uint64_t hash_from(const struct user_regs_struct *registers, size_t first)
{
    uint64_t hash = registers->sp;
    for (size_t i = first; i < COUNT_OF(registers->regs); i++)
        hash = hash_int(hash) + registers->regs[i];
    return hash;
}

/* A handler's return brings the registers of a broken-off call back, but not its first argument. */
static bool is_back_from_handler(const struct stopped *thread)
{
    const struct call_history *history = thread->history;
    uint64_t registers = hash_from(&thread->registers, 1);
    for (size_t age = 1; age <= MIN(history->signal_count, (size_t)REMEMBERED_HANDLERS); age++) {
        size_t slot = (history->signal_count - age) % REMEMBERED_HANDLERS;
        if (history->before_signals[slot].registers == registers)
            return history->before_signals[slot].first_argument != thread->call.arguments[0];
    }
    return false;
}

static void remember_call(const struct stopped *thread)
{
    struct call_history *history = thread->history;
    size_t slot = history->signal_count++ % REMEMBERED_HANDLERS;
    history->before_signals[slot].registers = hash_from(&thread->registers, 1);
    history->before_signals[slot].first_argument = thread->call.arguments[0];
}

/* The signal may have a handler, and the program must then see that the call failed. */
static void take_back_restart(struct stopped *thread)
{
    thread->history->rewound = 0;
    thread->registers.pc = thread->return_pc;
    thread->result = -EINTR;
    stopped_set_result(thread, thread->result);
}

static void read_call(struct stopped *thread, enum stop_kind kind)
{
    const struct user_regs_struct *r = &thread->registers;
    errno = 0;
    uint64_t code = (uint64_t)ptrace(PTRACE_PEEKTEXT, thread->tid, r->pc - SVC_SIZE, 0);
    bool is_past = (uint32_t)code == SVC, is_between = kind <= STOP_ON_REQUEST;
    if (errno || (!is_past && (code >> 32 != SVC || !is_between)))
        return;
    thread->call.number = (int)r->regs[CALL_NUMBER];
    memcpy(thread->call.arguments, r->regs, sizeof thread->call.arguments);
    thread->return_pc = is_past ? r->pc : r->pc + SVC_SIZE;
    thread->result = !is_past                                    ? -ERESTARTSYS
                     : kind == STOP_AT_CALL && !r->regs[IS_EXIT] ? -ENOSYS
                                                                 : (int64_t)r->regs[0];
    thread->in_call =
        !is_past || !is_between || (read_first_argument(thread) && !is_back_from_handler(thread));
    if (!thread->in_call)
        thread->call.number = -1;
    if (!thread->in_call || kind != STOP_FOR_SIGNAL)
        return;
    remember_call(thread);
    if (!is_past && thread->history->rewound == hash_from(r, 0))
        take_back_restart(thread);
}

bool stopped_read(struct stopped *thread, enum stop_kind kind)
{
    struct iovec room = {&thread->registers, sizeof thread->registers};
    if (ptrace(PTRACE_GETREGSET, thread->tid, NT_PRSTATUS, &room) != 0)
        return false;
    thread->is_32_bit = room.iov_len < sizeof thread->registers;
    thread->in_call = false;
    thread->call.number = -1;
    if (!thread->is_32_bit)
        read_call(thread, kind);
    return true;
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

void stopped_set_result(const struct stopped *thread, int64_t result)
{
    struct user_regs_struct r = thread->registers;
    r.regs[0] = (uint64_t)result;
    write_registers(thread->tid, &r);
}

static struct user_regs_struct about_to_make(const struct stopped *thread,
                                             const struct system_call *call)
{
    struct user_regs_struct r = thread->registers;
    memcpy(r.regs, call->arguments, sizeof call->arguments);
    r.regs[CALL_NUMBER] = (uint64_t)call->number;
    r.pc = thread->return_pc - SVC_SIZE;
    return r;
}

void stopped_make_call(const struct stopped *thread, const struct system_call *call)
{
    struct user_regs_struct r = about_to_make(thread, call);
    /* What the kernel has as the first argument is about to be this call's. */
    remember_call(thread);
    write_registers(thread->tid, &r);
}

void stopped_restart_call(const struct stopped *thread)
{
    struct user_regs_struct r = about_to_make(thread, &thread->call);
    thread->history->rewound = hash_from(&r, 0);
    write_registers(thread->tid, &r);
}
#endif

#include "syscalls.h"

#include "libsample/base/path.h"
#include "libsample/record/procfs.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <sys/xattr.h>

/* The kernel's own codes for "restart this call", which user space never sees. */
enum { FIRST_RESTART_CODE = 512, ERESTARTNOHAND = 514, LAST_RESTART_CODE = 516 };
enum { CODE_SEGMENT_64 = 0x33, SYSCALL_SIZE = 2, MEMORY_DEVICES = 1, MAX_VECTORS = 1024 };

bool stopped_read(struct stopped *thread, uint32_t pid, uint32_t tid)
{
    thread->pid = pid;
    thread->tid = tid;
    return ptrace(PTRACE_GETREGS, tid, 0, &thread->registers) == 0;
}

void stopped_write(const struct stopped *thread)
{
    ptrace(PTRACE_SETREGS, thread->tid, 0, &thread->registers);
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
    return r->cs == CODE_SEGMENT_64;
}

bool stopped_in_call(const struct stopped *thread)
{
    return (int32_t)thread->registers.orig_rax >= 0;
}

bool stopped_call_failed_early(const struct stopped *thread)
{
    return stopped_in_call(thread) && thread->registers.cs == CODE_SEGMENT_64 &&
           (int64_t)thread->registers.rax == -EINTR;
}

bool restart_interrupted_call(struct stopped *thread)
{
    struct user_regs_struct *r = &thread->registers;
    int64_t result = r->cs == CODE_SEGMENT_64 ? (int64_t)r->rax : (int32_t)r->rax;
    /* close() has released its descriptor even when it fails. */
    if (!stopped_in_call(thread) || (r->cs == CODE_SEGMENT_64 && r->orig_rax == SYS_close))
        return false;
    if (result == -EINTR) {
        r->rax = (uint64_t)-ERESTARTNOHAND;
        stopped_write(thread);
    }
    return result == -EINTR || (result <= -FIRST_RESTART_CODE && result >= -LAST_RESTART_CODE);
}

/* Turns the original call into the one that moves the rest; false if nothing is left. */
static bool plan_rest(uint32_t tid, struct user_regs_struct *call, uint64_t done, uint64_t *size)
{
    if (call->orig_rax == SYS_writev) {
        struct iovec parts[MAX_VECTORS];
        size_t count = read_stack(tid, call->rsi, (uint8_t *)parts,
                                  (size_t)MIN(call->rdx, MAX_VECTORS) * sizeof *parts)
                           .size /
                       sizeof *parts,
               i = 0;
        for (; i < count && done >= parts[i].iov_len; i++)
            done -= parts[i].iov_len;
        if (i == count)
            return false;
        call->orig_rax = SYS_write;
        call->rsi = (uint64_t)parts[i].iov_base;
        call->rdx = parts[i].iov_len;
    }
    unsigned long long *buffer = call->orig_rax == SYS_getrandom ? &call->rdi : &call->rsi;
    unsigned long long *length = call->orig_rax == SYS_getrandom ? &call->rsi : &call->rdx;
    if (done >= *length)
        return false;
    *buffer += done;
    *size = *length -= done;
    return true;
}

/* Whether the call moves all that it is asked to, unless a signal breaks in. */
static bool moves_everything(const struct stopped *thread)
{
    const struct user_regs_struct *r = &thread->registers;
    char path[PATH_MAX], protocol[32] = "";
    struct stat file;
    if (r->orig_rax == SYS_getrandom)
        return true;
    if (!path_format(path, "/proc/%u/task/%u/fd/%d", thread->pid, thread->tid, (int)r->rdi) ||
        stat(path, &file) != 0)
        return false;
    if (r->orig_rax == SYS_read || r->orig_rax == SYS_pread64)
        return S_ISCHR(file.st_mode) && major(file.st_rdev) == MEMORY_DEVICES &&
               minor(file.st_rdev) >= 5 && minor(file.st_rdev) <= 9;
    if (r->orig_rax != SYS_recvfrom)
        return !S_ISREG(file.st_mode);
    /* Receiving on from a datagram socket would join two messages. */
    getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1);
    return starts_with(protocol, "TCP") || equal(protocol, "UNIX-STREAM");
}

bool transfer_is_short(const struct stopped *thread)
{
    struct user_regs_struct call = thread->registers;
    uint64_t number = call.orig_rax, size;
    bool waits_for_all =
        number == SYS_recvfrom && (call.r10 & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL;
    bool transfers = number == SYS_read || number == SYS_pread64 || number == SYS_write ||
                     number == SYS_writev || number == SYS_sendto || number == SYS_getrandom ||
                     waits_for_all;
    return call.cs == CODE_SEGMENT_64 && transfers && (int64_t)call.rax > 0 &&
           plan_rest(thread->tid, &call, call.rax, &size) && moves_everything(thread);
}

static void issue_rest(struct transfer *transfer, struct stopped *thread)
{
    thread->registers = transfer->original;
    if (!plan_rest(thread->tid, &thread->registers, transfer->done, &transfer->piece))
        return transfer_end(transfer, thread);
    thread->registers.rax = thread->registers.orig_rax;
    thread->registers.rip -= SYSCALL_SIZE;
    transfer->has_entered = false;
    stopped_write(thread);
}

void transfer_begin(struct transfer *transfer, const struct stopped *thread)
{
    *transfer = (struct transfer){
        .is_active = true, .original = thread->registers, .done = thread->registers.rax};
    struct stopped changed = *thread;
    issue_rest(transfer, &changed);
}

void transfer_continue(struct transfer *transfer, struct stopped *thread)
{
    if (!transfer->has_entered) {
        transfer->has_entered = true;
        return;
    }
    int64_t result = (int64_t)thread->registers.rax;
    transfer->done += (uint64_t)MAX(result, 0);
    if ((uint64_t)result == transfer->piece)
        issue_rest(transfer, thread);
    else
        transfer_end(transfer, thread);
}

void transfer_end(struct transfer *transfer, struct stopped *thread)
{
    thread->registers = transfer->original;
    thread->registers.rax = transfer->done;
    transfer->is_active = false;
    stopped_write(thread);
}

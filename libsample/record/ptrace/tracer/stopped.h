/* Architecture-independent access to a stopped thread's registers and system call. */
#pragma once

#include "libsample/record/offcpu/wait_decoder.h"

#include <errno.h>
#include <sys/user.h>

/* The first and last of the kernel's restart codes, which user space never sees. */
enum { ERESTARTSYS = 512, ERESTART_RESTARTBLOCK = 516 };

enum stop_kind {
    /* These two occur on the return to user mode, possibly from a call: */
    STOP_FOR_SIGNAL,
    STOP_ON_REQUEST, /* PTRACE_INTERRUPT or job control */

    STOP_AT_ENTRY,
    STOP_AT_EXIT,
    STOP_AT_EVENT, /* inside a fork, an exec or an exit */
};

enum { REMEMBERED_HANDLERS = 4 };

/* State that AArch64 needs from a thread's earlier stops. Initially all zeros. */
struct call_history {
    struct {
        uint64_t registers; /* a hash */
        uint64_t first_argument;
    } before_signals[REMEMBERED_HANDLERS];
    size_t signal_count;
};

struct stopped {
    uint32_t pid, tid;
    enum stop_kind kind;
    struct call_history *history;
    struct user_regs_struct registers;
    bool is_32_bit; /* so call numbers differ, and arguments are unknown */
    bool in_call;
    struct system_call call; /* at an exit on AArch64, the result has replaced the first argument */
    int64_t result;          /* invalid at an entry or an event */
    uint64_t return_pc, sp;
};

static inline bool is_restart_code(int64_t result)
{
    return result <= -ERESTARTSYS && result >= -ERESTART_RESTARTBLOCK;
}

/* Whether a pending signal ended the call before it had any effect. */
static inline bool is_interruption(int64_t result)
{
    return result == -EINTR || is_restart_code(result);
}

/* Fills in the fields after `history`. False if the thread no longer exists. */
bool stopped_read(struct stopped *thread);
/* False for a 32-bit Arm process, for which only the pc is valid. */
bool stopped_registers(const struct stopped *thread, struct registers *registers);

/* Whether a thread that is stopped outside a call is on its way back from a page fault. */
enum fault_evidence { FAULT_NONE, FAULT_POSSIBLE, FAULT_SEEN };
enum fault_evidence stopped_fault_evidence(const struct stopped *thread);

/* Sets the registers as if `call` had just returned `result` to `return_pc`. */
void stopped_end_call(struct stopped *thread, const struct system_call *call, uint64_t return_pc,
                      int64_t result);
/* Sets the registers to make `call`, using the instruction before `return_pc`. */
void stopped_make_call(struct stopped *thread, const struct system_call *call, uint64_t return_pc);
/* At an entry stop: the kernel skips the call, and the thread then reissues it. */
bool stopped_cancel_call(struct stopped *thread);
/* At a breakpoint: the thread hits it again as soon as it is resumed. */
bool stopped_repeat_breakpoint(struct stopped *thread);
/* At an exec stop: patches the new program to start by calling exec with these arguments. */
bool stopped_repeat_exec(struct stopped *thread, uint64_t path, uint64_t arguments,
                         uint64_t environment);

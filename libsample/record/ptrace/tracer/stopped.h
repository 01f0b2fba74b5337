/* A stopped thread's registers, and the system call that it is in, the same on each processor. */
#pragma once

#include "libsample/record/offcpu/awaited.h"

#include <errno.h>
#include <sys/user.h>

/* The kernel's own codes for "restart this call", which user space never sees. */
enum { ERESTARTSYS = 512, ERESTART_RESTARTBLOCK = 516 };

enum stop_kind {
    /* These two come on the way back to user mode, perhaps out of a call: */
    STOP_FOR_SIGNAL,
    STOP_ON_REQUEST, /* ours, or job control's */

    STOP_AT_ENTRY,
    STOP_AT_EXIT,
    STOP_AT_EVENT, /* inside a fork, an exec or an exit */
};

enum { REMEMBERED_HANDLERS = 4 };

/* What AArch64 has to remember from a thread's earlier stops. All zeros is nothing. */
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
    bool is_32_bit; /* so its calls have other numbers, and their arguments are not known */
    bool in_call;
    struct system_call call; /* at an exit on AArch64, the result has replaced the first argument */
    int64_t result;          /* not at an entry or an event */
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

/* Fills in all after `history`. False if the thread has gone. */
bool stopped_read(struct stopped *thread);
/* False for a 32-bit process, of which only the pc is filled in. */
bool stopped_registers(const struct stopped *thread, struct registers *registers);

/* The thread goes on as if `call`, which returns to `return_pc`, had just ended with `result`. */
void stopped_end_call(struct stopped *thread, const struct system_call *call, uint64_t return_pc,
                      int64_t result);
/* The thread goes on by making `call`, with the instruction before `return_pc`. */
void stopped_make_call(struct stopped *thread, const struct system_call *call, uint64_t return_pc);
/* At an entry: the kernel skips the call, and the thread then makes it again. */
bool stopped_cancel_call(struct stopped *thread);
/* At an exec: the new program's first act is to call exec, with these arguments. */
bool stopped_repeat_exec(struct stopped *thread, uint64_t path, uint64_t arguments,
                         uint64_t environment);

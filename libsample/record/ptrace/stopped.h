/* A stopped thread's registers, and the system call that it is in, the same on each processor. */
#pragma once

#include "libsample/record/waits/awaited.h"

#include <sys/user.h>

/* The kernel's own codes for "restart this call", which user space never sees. */
enum { ERESTARTSYS = 512, ERESTARTNOHAND = 514, LAST_RESTART_CODE = 516 };

enum stop_kind {
    STOP_FOR_SIGNAL,
    STOP_ON_REQUEST, /* ours, or job control's; like a signal's, it is on the way out of a call */
    STOP_AT_CALL,    /* at its entry or exit */
    STOP_AT_EVENT,
};

enum { REMEMBERED_HANDLERS = 4 };

/* What AArch64 has to remember from a thread's earlier stops. All zeros is nothing. */
struct call_history {
    uint64_t rewound; /* a hash of the registers with which we last restarted a call */
    struct {
        uint64_t registers; /* a hash */
        uint64_t first_argument;
    } before_signals[REMEMBERED_HANDLERS];
    size_t signal_count;
};

struct stopped {
    uint32_t pid, tid;
    struct call_history *history;
    struct user_regs_struct registers;
    bool is_32_bit;
    bool in_call;
    struct system_call call; /* its number is -1 in a 32-bit process too */
    int64_t result;          /* -ENOSYS at its entry */
    uint64_t return_pc;
};

/* Fills in all after `history`. False if the thread has gone. */
bool stopped_read(struct stopped *thread, enum stop_kind kind);
/* False for a 32-bit process, of which only the pc is filled in. */
bool stopped_registers(const struct stopped *thread, struct registers *registers);

/* These set all registers, starting from those in `thread`. */
void stopped_set_result(const struct stopped *thread, int64_t result);
void stopped_make_call(const struct stopped *thread, const struct system_call *call);
/* Unless a signal's handler runs first: then it fails with EINTR after all. */
void stopped_restart_call(const struct stopped *thread);

/*
 * Hiding a stop from the system call that it broke into. Most calls restart by themselves; some
 * fail with EINTR, and a large transfer comes back short.
 */
#pragma once

#include "libsample/binary/arch/arch.h"

#include <sys/user.h>

/* A stopped thread. */
struct stopped {
    uint32_t pid, tid;
    struct user_regs_struct registers;
};

/* A short read or write that the thread is being made to finish, under PTRACE_SYSCALL. */
struct transfer {
    bool is_active, has_entered;
    struct user_regs_struct original;
    uint64_t done, piece;
};

bool stopped_read(struct stopped *thread, uint32_t pid, uint32_t tid);
void stopped_write(const struct stopped *thread);
bool stopped_in_call(const struct stopped *thread);
/* With EINTR, which the kernel would not restart by itself. */
bool stopped_call_failed_early(const struct stopped *thread);
/* False for a 32-bit process, of which only the pc is filled in. */
bool stopped_registers(const struct stopped *thread, struct registers *registers);

/* Restarts a call that failed with EINTR, unless a handler runs. True if it had been waiting. */
bool restart_interrupted_call(struct stopped *thread);
bool transfer_is_short(const struct stopped *thread);
void transfer_begin(struct transfer *transfer, const struct stopped *thread);
/* Handles a system-call stop. */
void transfer_continue(struct transfer *transfer, struct stopped *thread);
/* Makes the original call return what has been moved so far. */
void transfer_end(struct transfer *transfer, struct stopped *thread);

/*
 * Hiding a stop from the system call that it broke into. Most calls restart by themselves; some
 * fail with EINTR, and a large transfer comes back short.
 */
#pragma once

#include "stopped.h"

#include <sys/socket.h>

/* A short read or write that the thread is being made to finish, under PTRACE_SYSCALL. */
struct transfer {
    bool is_active, has_entered;
    struct stopped original; /* without its history, which moves with the tracee */
    uint64_t done, piece;
};

/* With EINTR, which the kernel would not restart by itself. */
bool call_failed_early(const struct stopped *thread);
/* Whether it had been waiting, in that way or another. */
bool call_was_waiting(const struct stopped *thread);
/* Whether a thread that is blocked in it can be stopped without the program noticing. */
bool call_bears_a_stop(const struct system_call *call);

/* Reads an option of the socket that is the call's first argument. */
bool call_socket_option(const struct stopped *thread, int option, void *value, socklen_t size);

bool transfer_is_short(const struct stopped *thread);
void transfer_begin(struct transfer *transfer, const struct stopped *thread);
/* Handles a system-call stop. */
void transfer_continue(struct transfer *transfer, struct stopped *thread);
/* Makes the original call return what has been moved so far. */
void transfer_end(struct transfer *transfer, struct stopped *thread);

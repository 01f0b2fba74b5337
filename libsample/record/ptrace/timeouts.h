/*
 * A call that a stop broke off is restarted with its whole timeout. So that it still ends on time,
 * it is broken off once more when the first timeout is due, and made to say that it timed out.
 */
#pragma once

#include "syscalls.h"

/* All zeros while no restarted call is being watched. */
struct timeout {
    int64_t deadline;
    int64_t result;
    long call;
    uint64_t pc;
    bool is_broken_off; /* we await the stop that ends it */
};

/* For a call that is about to be restarted, and had been waiting since no later than `since`. */
void timeout_begin(struct timeout *timeout, const struct stopped *thread, int64_t since);
/* Handles a system-call stop. */
void timeout_continue(struct timeout *timeout, struct stopped *thread);

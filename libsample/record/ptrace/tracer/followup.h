/*
 * Plans the follow-up calls that complete a system call which a pending signal may have cut short.
 *
 * A pending signal affects a call in one of three ways:
 * - The call fails with a restart code, and the kernel restarts it.
 * - The call fails with EINTR, and must be repeated.
 * - The call returns partial progress, and a call of the same kind can do the rest. This applies to
 *   byte transfers, batches of messages or events, and the wait in io_uring_enter.
 * A follow-up has the original call's number, which any seccomp filter has already allowed.
 */
#pragma once

#include "descriptors.h"

/* Missing from older kernel headers. */
enum { CALL_IO_URING_ENTER = 426, CALL_EPOLL_PWAIT2 = 441 };

/* A call as the program made it, with the result accumulated so far. */
struct partial_call {
    struct system_call call;
    uint64_t return_pc;
    int64_t result;
    struct socket_options socket;
};

/* How a follow-up's result changes the original call's. */
enum followup_effect {
    RESULT_REPLACES,
    RESULT_ADDS,
    RESULT_ADDS_TO_MESSAGE, /* to the length of the last message in a batch */
    RESULT_IGNORED,
};

/* A call that does the remaining work, or its next contiguous part. */
struct followup {
    struct system_call call;
    enum followup_effect effect;
    int64_t size; /* if it transfers this much, more may remain; otherwise 0 */
};

enum call_plan {
    PLAN_COMPLETE,
    PLAN_FOLLOWUP,
    PLAN_IMPOSSIBLE, /* the call may have been cut short, and cannot be completed */
};

enum direction { DIRECTION_NONE, DIRECTION_IN, DIRECTION_OUT };

/* The direction and descriptor of a transfer, which select a socket's timeout. */
enum direction call_direction(const struct system_call *call, int *fd);

/* Judges by registers alone. False if a signal cannot have affected the result. */
bool result_may_be_short(const struct stopped *thread);
/* True for a plain read, whose short counts are normal. */
bool result_is_often_short(const struct stopped *thread);
/* `slept`: the thread was seen sleeping in the call. */
enum call_plan followup_plan(const struct stopped *thread, struct partial_call *partial, bool slept,
                             struct followup *followup);
/* At a follow-up's exit stop: merges its result into `partial`, and returns the amount moved. */
int64_t followup_merge(const struct stopped *thread, struct partial_call *partial,
                       const struct followup *followup);

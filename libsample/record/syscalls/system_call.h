/*
 * What a thread's system call is, and what it acts on: the labels `syscall` and `resource`.
 *
 *   system_call.h  the call's number, arguments and name
 *   operands.h     copies what the arguments refer to, while the thread is still in the call
 *   resources.h    names those afterwards, using pipes.h and sockets.h for the other end
 *   kernel_samples.h  names the calls of perf's samples in the kernel
 *
 * Nothing here opens or stats a target's file, which could hang on a dead NFS or FUSE server.
 */
#pragma once

#include "libsample/base/common.h"

struct system_call {
    long number; /* -1 outside one */
    uint64_t arguments[6];
    uint64_t sp;    /* 0 if unknown */
    bool is_32_bit; /* so the number and the arguments mean something else */
};

/* The same number and arguments. */
static inline bool system_calls_equal(const struct system_call *a, const struct system_call *b)
{
    return a->number == b->number && !memcmp(a->arguments, b->arguments, sizeof a->arguments);
}

/* Parses /proc/TID/syscall. */
struct system_call system_call_parse(const char *text);
/* The call's own number, or that of the call that restart_syscall appears to continue. */
long system_call_origin(const struct system_call *call);
/* NULL if the call is newer than the headers that this was built with. */
const char *system_call_name(long number);
/* `names` has a space before and after each name. */
bool system_call_is_among(long number, const char *names);

/*
 * What is left to do of a system call that a pending signal may have ended early.
 *
 * In the kernel's source, a pending signal can do three things to a call. It can make it fail with
 * a restart code, which the kernel makes up for by itself. It can make it fail with EINTR, and then
 * the whole call is left. Or it can end it after some progress, and then the rest is another call
 * of the same kind: that is so for transfers of bytes, for batches of messages and events, and for
 * the wait of io_uring_enter. The rest keeps the call's number, which a seccomp filter has let
 * through.
 */
#pragma once

#include "descriptors.h"

/* Newer than some of the headers that this builds against. */
enum { CALL_IO_URING_ENTER = 426, CALL_EPOLL_PWAIT2 = 441 };

/* A call as the program made it, and what it would be told now. */
struct cut_call {
    struct system_call call;
    uint64_t return_pc;
    int64_t result;
    struct socket_options socket;
};

/* How the result of a piece changes that of the call. */
enum piece_effect {
    PIECE_REPLACES,
    PIECE_ADDS,
    PIECE_ADDS_TO_MESSAGE, /* to the length of the last one in a batch */
    PIECE_ONLY_WAITS,
};

/* A call that does all of the rest, or its next contiguous part. */
struct piece {
    struct system_call call;
    enum piece_effect effect;
    int64_t size; /* if it moves this much, more may be left; else 0 */
};

enum remainder {
    REMAINDER_NONE,
    REMAINDER_PIECE,
    REMAINDER_LOST, /* the call may have been cut short, and there is no way to finish it */
};

enum direction { DIRECTION_NONE, DIRECTION_IN, DIRECTION_OUT };

/* Which way it moves data through which descriptor; that is where a socket's timeout applies. */
enum direction call_direction(const struct system_call *call, int *fd);

/* By the registers alone: false if the result is sure to be what it would be without a signal. */
bool result_may_be_cut(const struct stopped *thread);
/* A plain read is short as a rule. */
bool result_is_often_short(const struct stopped *thread);
/* `slept` if the thread was seen asleep in the call. */
enum remainder remainder_plan(const struct stopped *thread, struct cut_call *cut, bool slept,
                              struct piece *piece);
/* Books the result of the piece at whose exit the thread stands, and gives how much it moved. */
int64_t remainder_book(const struct stopped *thread, struct cut_call *cut,
                       const struct piece *piece);

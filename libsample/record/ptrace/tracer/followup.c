#include "followup.h"

#include "memory.h"

#include "libsample/record/os/procfs.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel's limit for one call (MAX_RW_COUNT). */
#define MAX_TRANSFER (INT32_MAX & -(int64_t)getpagesize())
enum { NONE = -1, MAX_VECTORS = 1024, URING_GETEVENTS = 1, URING_REGISTERED_RING = 1 << 4 };
enum { BPF_LOAD_PROGRAM = 5 };

enum layout { FLAT, VECTOR, MESSAGE, BATCH };

/* The index of each argument. `length` counts bytes, vectors or messages, depending on `layout`. */
struct transfer {
    long number;
    enum direction direction;
    enum layout layout;
    int fd, data, length, offset, flags;
};

/* clang-format off */
static const struct transfer transfers[] = {
    {SYS_read,            DIRECTION_IN,   FLAT,    0,    1,    2,    NONE, NONE},
    {SYS_pread64,         DIRECTION_IN,   FLAT,    0,    1,    2,    3,    NONE},
    {SYS_readv,           DIRECTION_IN,   VECTOR,  0,    1,    2,    NONE, NONE},
    {SYS_preadv,          DIRECTION_IN,   VECTOR,  0,    1,    2,    3,    NONE},
    {SYS_preadv2,         DIRECTION_IN,   VECTOR,  0,    1,    2,    3,    NONE},
    {SYS_recvfrom,        DIRECTION_IN,   FLAT,    0,    1,    2,    NONE, 3},
    {SYS_recvmsg,         DIRECTION_IN,   MESSAGE, 0,    1,    NONE, NONE, 2},
    {SYS_recvmmsg,        DIRECTION_IN,   BATCH,   0,    1,    2,    NONE, 3},
    {SYS_write,           DIRECTION_OUT,  FLAT,    0,    1,    2,    NONE, NONE},
    {SYS_pwrite64,        DIRECTION_OUT,  FLAT,    0,    1,    2,    3,    NONE},
    {SYS_writev,          DIRECTION_OUT,  VECTOR,  0,    1,    2,    NONE, NONE},
    {SYS_pwritev,         DIRECTION_OUT,  VECTOR,  0,    1,    2,    3,    NONE},
    {SYS_pwritev2,        DIRECTION_OUT,  VECTOR,  0,    1,    2,    3,    NONE},
    {SYS_sendto,          DIRECTION_OUT,  FLAT,    0,    1,    2,    NONE, 3},
    {SYS_sendmsg,         DIRECTION_OUT,  MESSAGE, 0,    1,    NONE, NONE, 2},
    {SYS_sendmmsg,        DIRECTION_OUT,  BATCH,   0,    1,    2,    NONE, 3},
    /* The kernel advances the offsets of these three itself. */
    {SYS_sendfile,        DIRECTION_OUT,  FLAT,    0,    NONE, 3,    NONE, NONE},
    {SYS_splice,          DIRECTION_OUT,  FLAT,    2,    NONE, 4,    NONE, NONE},
    {SYS_copy_file_range, DIRECTION_OUT,  FLAT,    2,    NONE, 4,    NONE, NONE},
    {SYS_getrandom,       DIRECTION_NONE, FLAT,    NONE, 0,    1,    NONE, NONE},
    {SYS_getdents64,      DIRECTION_NONE, FLAT,    NONE, 1,    2,    NONE, NONE},
#ifdef SYS_getdents
    {SYS_getdents,        DIRECTION_NONE, FLAT,    NONE, 1,    2,    NONE, NONE},
#endif
};
/* clang-format on */

/* The structures that a follow-up points to, in the thread's scratch space. */
struct scratch_message {
    struct mmsghdr message;
    struct iovec vector;
};

static const struct transfer *transfer_of(long number)
{
    for (size_t i = 0; i < COUNT_OF(transfers); i++)
        if (transfers[i].number == number)
            return &transfers[i];
    return NULL;
}

static uint64_t flags_of(const struct transfer *transfer, const struct system_call *call)
{
    return transfer->flags == NONE ? 0 : call->arguments[transfer->flags];
}

enum direction call_direction(const struct system_call *call, int *fd)
{
    const struct transfer *transfer = transfer_of(call->number);
    *fd = (int)call->arguments[transfer ? MAX(transfer->fd, 0) : 0];
    if (transfer)
        return transfer->direction;
    if (call->number == SYS_accept || call->number == SYS_accept4)
        return DIRECTION_IN;
    return call->number == SYS_connect ? DIRECTION_OUT : DIRECTION_NONE;
}

/* write, socketcall, writev, sendfile, sendfile64, sendmmsg, sendto and sendmsg on i386. */
static bool is_32_bit_send(long number)
{
    static const long sends[] = {4, 102, 146, 187, 239, 345, 369, 370};
    for (size_t i = 0; i < COUNT_OF(sends); i++)
        if (number == sends[i])
            return true;
    return false;
}

bool result_may_be_short(const struct stopped *thread)
{
    const uint64_t *arguments = thread->call.arguments;
    int64_t result = thread->result;
    if (!thread->in_call || is_interruption(result))
        return thread->in_call;
    if (thread->is_32_bit)
        return result > 0 && is_32_bit_send(thread->call.number);
    const struct transfer *transfer = transfer_of(thread->call.number);
    if (transfer)
        return result > 0 &&
               (transfer->layout != FLAT || (uint64_t)result < arguments[transfer->length]);
    switch (thread->call.number) {
    case SYS_io_getevents:
    case SYS_io_pgetevents:
        return result > 0 && result < (int64_t)arguments[1];
    case CALL_IO_URING_ENTER:
        /* The result counts submissions, and does not show how the wait ended. */
        return result == (uint32_t)arguments[1] && (uint32_t)arguments[2] &&
               arguments[3] & URING_GETEVENTS;
    case SYS_bpf:
        return result == -EAGAIN && (int)arguments[0] == BPF_LOAD_PROGRAM;
    case SYS_close:
        return result == 0;
    default:
        return false;
    }
}

bool result_is_often_short(const struct stopped *thread)
{
    const struct transfer *transfer = transfer_of(thread->call.number);
    return transfer && transfer->direction == DIRECTION_IN && transfer->layout != BATCH &&
           thread->result > 0 && !(flags_of(transfer, &thread->call) & MSG_WAITALL);
}

/* The number of bytes that a read waits for, unless a signal interrupts it. */
static int64_t read_target(const struct stopped *thread, struct partial_call *partial,
                           uint64_t flags)
{
    int fd = (int)partial->call.arguments[0];
    struct termios settings;
    switch (descriptor_kind(thread, fd)) {
    case DESCRIPTOR_GENERATOR:
        return MAX_TRANSFER;
    case DESCRIPTOR_TERMINAL:
        return descriptor_blocks(thread, fd) && descriptor_raw_settings(thread, fd, &settings)
                   ? settings.c_cc[VMIN]
                   : 0;
    case DESCRIPTOR_SOCKET:
        /* A second receive from a datagram socket would join two messages. */
        if (flags & MSG_DONTWAIT || !descriptor_blocks(thread, fd) ||
            !socket_is_stream(thread, fd, &partial->socket))
            return 0;
        return flags & MSG_WAITALL
                   ? MAX_TRANSFER
                   : socket_option(thread, fd, RECEIVE_MINIMUM, &partial->socket).number;
    default:
        return 0;
    }
}

/* Whether a write continues until all is written, unless a signal interrupts it. */
static bool writes_everything(const struct stopped *thread, const struct transfer *transfer,
                              const struct system_call *call)
{
    int fd = (int)call->arguments[transfer->fd];
    enum descriptor_kind kind = descriptor_kind(thread, fd);
    bool is_splice = transfer->data == NONE;
    int source = (int)call->arguments[transfer->number == SYS_sendfile];
    if (is_splice && kind == DESCRIPTOR_PIPE &&
        descriptor_kind(thread, source) == DESCRIPTOR_GENERATOR)
        return true;
    /* Other splices into a pipe move what fits. Only fatal signals interrupt a file write. */
    if (kind == (is_splice ? DESCRIPTOR_PIPE : DESCRIPTOR_FILE) ||
        flags_of(transfer, call) & MSG_DONTWAIT)
        return false;
    return kind == DESCRIPTOR_FILE || kind == DESCRIPTOR_GENERATOR || descriptor_blocks(thread, fd);
}

static int64_t transfer_target(const struct stopped *thread, const struct transfer *transfer,
                               struct partial_call *partial)
{
    if (transfer->direction == DIRECTION_IN)
        return read_target(thread, partial, flags_of(transfer, &partial->call));
    return transfer->direction == DIRECTION_NONE ||
                   writes_everything(thread, transfer, &partial->call)
               ? MAX_TRANSFER
               : 0;
}

/* The contiguous range that follows the first `done` bytes of some vectors; empty if none does. */
static struct iovec range_after(const struct stopped *thread, uint64_t address, uint64_t count,
                                size_t done)
{
    struct iovec vectors[MAX_VECTORS];
    count = MIN(count, (uint64_t)MAX_VECTORS);
    if (!memory_read(thread->tid, address, vectors, count * sizeof *vectors))
        return (struct iovec){0};
    for (const struct iovec *vector = vectors; vector < vectors + count; vector++) {
        if (done < vector->iov_len)
            return (struct iovec){(char *)vector->iov_base + done, vector->iov_len - done};
        done -= vector->iov_len;
    }
    return (struct iovec){0};
}

/* Points the follow-up at one range of bytes, in the layout of its call. */
static enum call_plan set_range(const struct stopped *thread, const struct transfer *transfer,
                                struct iovec range, struct followup *followup)
{
    uint64_t *arguments = followup->call.arguments;
    followup->size = (int64_t)range.iov_len;
    if (transfer->flags != NONE) {
        /* The original call has already connected the socket, and passed the peer's address. */
        arguments[transfer->flags] &= ~(uint64_t)MSG_FASTOPEN;
        arguments[4] = arguments[5] = 0;
    }
    if (transfer->layout == FLAT) {
        if (transfer->data != NONE)
            arguments[transfer->data] = (uint64_t)range.iov_base;
        arguments[transfer->length] = range.iov_len;
        return PLAN_FOLLOWUP;
    }
    uint64_t address = scratch_address(thread, sizeof(struct scratch_message)),
             vector = address + offsetof(struct scratch_message, vector);
    struct scratch_message scratch = {
        .message.msg_hdr = {.msg_iov = (struct iovec *)vector, .msg_iovlen = 1}, .vector = range};
    arguments[transfer->data] = transfer->layout == VECTOR ? vector : address;
    if (transfer->length != NONE)
        arguments[transfer->length] = 1;
    return memory_write(thread->tid, address, &scratch, sizeof scratch) ? PLAN_FOLLOWUP
                                                                        : PLAN_IMPOSSIBLE;
}

/* Plans the rest of a message, of which `done` bytes have been transferred. */
static enum call_plan plan_message(const struct stopped *thread, const struct transfer *transfer,
                                   const struct msghdr *message, int64_t done, int64_t target,
                                   struct followup *followup)
{
    struct iovec range =
        range_after(thread, (uint64_t)message->msg_iov, message->msg_iovlen, (size_t)done);
    range.iov_len = MIN(range.iov_len, (size_t)MAX(target - done, 0));
    if (!range.iov_len)
        return PLAN_COMPLETE;
    /* Ancillary data ends a read. If none arrived, its buffer's size has been overwritten. */
    if (transfer->direction == DIRECTION_IN && message->msg_control)
        return message->msg_controllen ? PLAN_COMPLETE : PLAN_IMPOSSIBLE;
    return set_range(thread, transfer, range, followup);
}

static uint64_t last_message_of(const struct partial_call *partial)
{
    return partial->call.arguments[1] + (uint64_t)(partial->result - 1) * sizeof(struct mmsghdr);
}

/* recvmmsg counts its timeout down in the caller's memory. */
static bool batch_waits_for_more(const struct stopped *thread, const struct system_call *call)
{
    struct timespec left = {1, 0};
    if (call->number == SYS_recvmmsg && call->arguments[4])
        memory_read(thread->tid, call->arguments[4], &left, sizeof left);
    return !(call->arguments[3] & (MSG_DONTWAIT | MSG_WAITFORONE)) &&
           (left.tv_sec || left.tv_nsec) && descriptor_blocks(thread, (int)call->arguments[0]);
}

static enum call_plan plan_batch(const struct stopped *thread, const struct transfer *transfer,
                                 struct partial_call *partial, struct followup *followup)
{
    struct mmsghdr last;
    if (!memory_read(thread->tid, last_message_of(partial), &last, sizeof last))
        return PLAN_IMPOSSIBLE;
    enum call_plan plan = plan_message(thread, transfer, &last.msg_hdr, last.msg_len,
                                       transfer_target(thread, transfer, partial), followup);
    if (plan != PLAN_COMPLETE) {
        followup->effect = RESULT_ADDS_TO_MESSAGE;
        return plan;
    }
    int64_t count = (uint32_t)partial->call.arguments[2];
    if (transfer->direction == DIRECTION_OUT)
        count = MIN(count, MAX_VECTORS);
    if (partial->result >= count || !batch_waits_for_more(thread, &partial->call))
        return PLAN_COMPLETE;
    followup->call.arguments[1] = last_message_of(partial) + sizeof last;
    followup->call.arguments[2] = (uint64_t)(count - partial->result);
    return PLAN_FOLLOWUP;
}

static enum call_plan plan_transfer(const struct stopped *thread, const struct transfer *transfer,
                                    struct partial_call *partial, struct followup *followup)
{
    const uint64_t *arguments = partial->call.arguments;
    if (transfer->layout == BATCH)
        return plan_batch(thread, transfer, partial, followup);
    int64_t done = partial->result, target = transfer_target(thread, transfer, partial);
    /* A short read from a pipe is complete, but one from /dev/urandom is not. */
    if (!target && descriptor_kind(thread, (int)arguments[transfer->fd]) == DESCRIPTOR_DENIED)
        return transfer->direction == DIRECTION_IN ? PLAN_IMPOSSIBLE : PLAN_COMPLETE;
    if (done >= target)
        return PLAN_COMPLETE;
    /* sendfile has no flag to keep a follow-up from blocking on a full pipe. */
    if (transfer->number == SYS_sendfile &&
        descriptor_kind(thread, (int)arguments[0]) == DESCRIPTOR_PIPE)
        return PLAN_IMPOSSIBLE;
    if (transfer->direction == DIRECTION_IN && flags_of(transfer, &partial->call) & MSG_PEEK) {
        followup->effect = RESULT_REPLACES; /* nothing has been consumed */
        return PLAN_FOLLOWUP;
    }
    /* TCP wakes a reader only at SO_RCVLOWAT unread bytes, which may never arrive again. */
    if (target < MAX_TRANSFER && partial->socket.known & 1u << RECEIVE_MINIMUM &&
        !socket_is_local(thread, (int)arguments[0]))
        return PLAN_IMPOSSIBLE;
    if (transfer->offset != NONE && (int64_t)arguments[transfer->offset] >= 0)
        followup->call.arguments[transfer->offset] += (uint64_t)done;
    /* After some progress, a splice does not wait for its pipe to fill again. */
    if (transfer->number == SYS_splice)
        followup->call.arguments[5] |= SPLICE_F_NONBLOCK;
    if (transfer->layout == FLAT) {
        uint64_t data = transfer->data == NONE ? 0 : arguments[transfer->data];
        int64_t left = (int64_t)MIN(arguments[transfer->length], (uint64_t)target) - done;
        struct iovec range = {(void *)(data + (uint64_t)done), (size_t)left};
        return left > 0 ? set_range(thread, transfer, range, followup) : PLAN_COMPLETE;
    }
    struct msghdr message = {.msg_iov = (struct iovec *)arguments[1], .msg_iovlen = arguments[2]};
    if (transfer->layout == MESSAGE &&
        !memory_read(thread->tid, arguments[1], &message, sizeof message))
        return PLAN_IMPOSSIBLE;
    return plan_message(thread, transfer, &message, done, target, followup);
}

static enum call_plan plan_events(const struct partial_call *partial, struct followup *followup)
{
    enum { MIN_NR = 1, NR = 2, EVENTS = 3, EVENT_SIZE = 32 };
    uint64_t *arguments = followup->call.arguments, done = (uint64_t)partial->result;
    if (done >= arguments[MIN_NR])
        return PLAN_COMPLETE;
    arguments[MIN_NR] -= done;
    arguments[NR] -= done;
    arguments[EVENTS] += done * EVENT_SIZE;
    return PLAN_FOLLOWUP;
}

/* Waiting again is harmless, unless a timeout operation ended the wait: that ends only one. */
static enum call_plan plan_uring_wait(const struct stopped *thread,
                                      const struct partial_call *partial, struct followup *followup)
{
    const uint64_t *arguments = partial->call.arguments;
    if (!(arguments[3] & URING_REGISTERED_RING) &&
        descriptor_has_timed_out_operation(thread, (int)arguments[0]))
        return PLAN_COMPLETE;
    followup->call.arguments[1] = 0;
    followup->effect = partial->result ? RESULT_IGNORED : RESULT_REPLACES;
    return PLAN_FOLLOWUP;
}

enum call_plan followup_plan(const struct stopped *thread, struct partial_call *partial, bool slept,
                             struct followup *followup)
{
    enum { CLOSE_32_BIT = 6 };
    long number = partial->call.number;
    *followup = (struct followup){partial->call,
                                  .effect = partial->result < 0 ? RESULT_REPLACES : RESULT_ADDS};
    /* close frees the descriptor even if it fails. It sleeps to linger or drain a terminal. */
    if (number == (thread->is_32_bit ? CLOSE_32_BIT : SYS_close))
        return slept || partial->result < 0 ? PLAN_IMPOSSIBLE : PLAN_COMPLETE;
    if (partial->result < 0)
        return PLAN_FOLLOWUP;
    if (thread->is_32_bit)
        return PLAN_IMPOSSIBLE;
    const struct transfer *transfer = transfer_of(number);
    if (transfer)
        return plan_transfer(thread, transfer, partial, followup);
    return number == CALL_IO_URING_ENTER ? plan_uring_wait(thread, partial, followup)
                                         : plan_events(partial, followup);
}

/* The kernel has written the follow-up's length to the scratch space. */
static int64_t add_to_last_message(const struct stopped *thread, const struct partial_call *partial,
                                   const struct followup *followup)
{
    uint64_t last = last_message_of(partial) + offsetof(struct mmsghdr, msg_len);
    unsigned before, moved;
    if (!memory_read(thread->tid, last, &before, sizeof before) ||
        !memory_read(thread->tid, followup->call.arguments[1] + offsetof(struct mmsghdr, msg_len),
                     &moved, sizeof moved))
        return 0;
    memory_write(thread->tid, last, &(unsigned){before + moved}, sizeof moved);
    return moved;
}

int64_t followup_merge(const struct stopped *thread, struct partial_call *partial,
                       const struct followup *followup)
{
    int64_t result = thread->result, moved = MAX(result, 0);
    switch (followup->effect) {
    case RESULT_REPLACES:
        /* The first attempt started the connection, so the second fails with EALREADY. */
        if (!thread->is_32_bit && partial->call.number == SYS_connect && result == -EALREADY)
            result = -EINPROGRESS;
        partial->result = result < 0 && partial->result > 0 ? partial->result : result;
        return moved;
    case RESULT_ADDS:
        partial->result += moved;
        return moved;
    case RESULT_ADDS_TO_MESSAGE:
        return moved ? add_to_last_message(thread, partial, followup) : 0;
    default:
        return 0;
    }
}

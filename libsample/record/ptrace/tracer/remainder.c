#include "remainder.h"

#include "memory.h"

#include "libsample/record/os/procfs.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel moves no more than this in one call (MAX_RW_COUNT). */
#define LARGEST_TRANSFER (INT32_MAX & -(int64_t)getpagesize())
enum { NONE = -1, MAX_VECTORS = 1024, URING_GETEVENTS = 1, URING_REGISTERED_RING = 1 << 4 };
enum { BPF_LOAD_PROGRAM = 5 };

enum layout { FLAT, VECTOR, MESSAGE, BATCH };

/* Which argument is which. `length` counts bytes, vectors or messages, as the layout has it. */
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

/* What a piece points to in the thread's scratch memory. */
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

bool result_may_be_cut(const struct stopped *thread)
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
        /* The result counts submissions, and hides how the wait ended. */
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

/* How many bytes a read goes on for, at most, unless a signal breaks in. */
static int64_t read_target(const struct stopped *thread, struct cut_call *cut, uint64_t flags)
{
    int fd = (int)cut->call.arguments[0];
    struct termios settings;
    switch (descriptor_kind(thread, fd)) {
    case DESCRIPTOR_GENERATOR:
        return LARGEST_TRANSFER;
    case DESCRIPTOR_TERMINAL:
        return descriptor_blocks(thread, fd) && descriptor_raw_settings(thread, fd, &settings)
                   ? settings.c_cc[VMIN]
                   : 0;
    case DESCRIPTOR_SOCKET:
        /* Receiving on from a datagram socket would join two messages. */
        if (flags & MSG_DONTWAIT || !descriptor_blocks(thread, fd) ||
            !socket_is_stream(thread, fd, &cut->socket))
            return 0;
        return flags & MSG_WAITALL
                   ? LARGEST_TRANSFER
                   : socket_option(thread, fd, RECEIVE_MINIMUM, &cut->socket).number;
    default:
        return 0;
    }
}

/* Whether a write goes on until all is written, unless a signal breaks in. */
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
    /* Any other splice into a pipe moves what fits. A write to a file minds only fatal signals. */
    if (kind == (is_splice ? DESCRIPTOR_PIPE : DESCRIPTOR_FILE) ||
        flags_of(transfer, call) & MSG_DONTWAIT)
        return false;
    return kind == DESCRIPTOR_FILE || kind == DESCRIPTOR_GENERATOR || descriptor_blocks(thread, fd);
}

static int64_t transfer_target(const struct stopped *thread, const struct transfer *transfer,
                               struct cut_call *cut)
{
    if (transfer->direction == DIRECTION_IN)
        return read_target(thread, cut, flags_of(transfer, &cut->call));
    return transfer->direction == DIRECTION_NONE || writes_everything(thread, transfer, &cut->call)
               ? LARGEST_TRANSFER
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

/* Points the piece at one range of bytes, in the layout of its call. */
static enum remainder aim_at(const struct stopped *thread, const struct transfer *transfer,
                             struct iovec range, struct piece *piece)
{
    uint64_t *arguments = piece->call.arguments;
    piece->size = (int64_t)range.iov_len;
    if (transfer->flags != NONE) {
        /* The socket is connected by now, and a peer's address has been given or taken. */
        arguments[transfer->flags] &= ~(uint64_t)MSG_FASTOPEN;
        arguments[4] = arguments[5] = 0;
    }
    if (transfer->layout == FLAT) {
        if (transfer->data != NONE)
            arguments[transfer->data] = (uint64_t)range.iov_base;
        arguments[transfer->length] = range.iov_len;
        return REMAINDER_PIECE;
    }
    uint64_t address = scratch_address(thread, sizeof(struct scratch_message)),
             vector = address + offsetof(struct scratch_message, vector);
    struct scratch_message scratch = {
        .message.msg_hdr = {.msg_iov = (struct iovec *)vector, .msg_iovlen = 1}, .vector = range};
    arguments[transfer->data] = transfer->layout == VECTOR ? vector : address;
    if (transfer->length != NONE)
        arguments[transfer->length] = 1;
    return memory_write(thread->tid, address, &scratch, sizeof scratch) ? REMAINDER_PIECE
                                                                        : REMAINDER_LOST;
}

/* The rest of a message, of which `done` bytes have been moved. */
static enum remainder plan_message(const struct stopped *thread, const struct transfer *transfer,
                                   const struct msghdr *message, int64_t done, int64_t target,
                                   struct piece *piece)
{
    struct iovec range =
        range_after(thread, (uint64_t)message->msg_iov, message->msg_iovlen, (size_t)done);
    range.iov_len = MIN(range.iov_len, (size_t)MAX(target - done, 0));
    if (!range.iov_len)
        return REMAINDER_NONE;
    /* Ancillary data ends a read. If none came, the size of its buffer has been overwritten. */
    if (transfer->direction == DIRECTION_IN && message->msg_control)
        return message->msg_controllen ? REMAINDER_NONE : REMAINDER_LOST;
    return aim_at(thread, transfer, range, piece);
}

static uint64_t last_message_of(const struct cut_call *cut)
{
    return cut->call.arguments[1] + (uint64_t)(cut->result - 1) * sizeof(struct mmsghdr);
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

static enum remainder plan_batch(const struct stopped *thread, const struct transfer *transfer,
                                 struct cut_call *cut, struct piece *piece)
{
    struct mmsghdr last;
    if (!memory_read(thread->tid, last_message_of(cut), &last, sizeof last))
        return REMAINDER_LOST;
    enum remainder remainder = plan_message(thread, transfer, &last.msg_hdr, last.msg_len,
                                            transfer_target(thread, transfer, cut), piece);
    if (remainder != REMAINDER_NONE) {
        piece->effect = PIECE_ADDS_TO_MESSAGE;
        return remainder;
    }
    int64_t count = (uint32_t)cut->call.arguments[2];
    if (transfer->direction == DIRECTION_OUT)
        count = MIN(count, MAX_VECTORS);
    if (cut->result >= count || !batch_waits_for_more(thread, &cut->call))
        return REMAINDER_NONE;
    piece->call.arguments[1] = last_message_of(cut) + sizeof last;
    piece->call.arguments[2] = (uint64_t)(count - cut->result);
    return REMAINDER_PIECE;
}

static enum remainder plan_transfer(const struct stopped *thread, const struct transfer *transfer,
                                    struct cut_call *cut, struct piece *piece)
{
    const uint64_t *arguments = cut->call.arguments;
    if (transfer->layout == BATCH)
        return plan_batch(thread, transfer, cut, piece);
    int64_t done = cut->result, target = transfer_target(thread, transfer, cut);
    /* A short read from a pipe is whole, and one from /dev/urandom is not. */
    if (!target && descriptor_kind(thread, (int)arguments[transfer->fd]) == DESCRIPTOR_HIDDEN)
        return transfer->direction == DIRECTION_IN ? REMAINDER_LOST : REMAINDER_NONE;
    if (done >= target)
        return REMAINDER_NONE;
    /* It has no flag that would keep the rest from waiting for room. */
    if (transfer->number == SYS_sendfile &&
        descriptor_kind(thread, (int)arguments[0]) == DESCRIPTOR_PIPE)
        return REMAINDER_LOST;
    if (transfer->direction == DIRECTION_IN && flags_of(transfer, &cut->call) & MSG_PEEK) {
        piece->effect = PIECE_REPLACES; /* nothing has been consumed */
        return REMAINDER_PIECE;
    }
    /* TCP wakes a reader only for as many unread bytes as its minimum, which may now never come. */
    if (target < LARGEST_TRANSFER && cut->socket.known & 1u << RECEIVE_MINIMUM &&
        !socket_is_local(thread, (int)arguments[0]))
        return REMAINDER_LOST;
    if (transfer->offset != NONE && (int64_t)arguments[transfer->offset] >= 0)
        piece->call.arguments[transfer->offset] += (uint64_t)done;
    /* After some progress, a splice does not wait for its pipe to fill again. */
    if (transfer->number == SYS_splice)
        piece->call.arguments[5] |= SPLICE_F_NONBLOCK;
    if (transfer->layout == FLAT) {
        uint64_t data = transfer->data == NONE ? 0 : arguments[transfer->data];
        int64_t left = (int64_t)MIN(arguments[transfer->length], (uint64_t)target) - done;
        struct iovec range = {(void *)(data + (uint64_t)done), (size_t)left};
        return left > 0 ? aim_at(thread, transfer, range, piece) : REMAINDER_NONE;
    }
    struct msghdr message = {.msg_iov = (struct iovec *)arguments[1], .msg_iovlen = arguments[2]};
    if (transfer->layout == MESSAGE &&
        !memory_read(thread->tid, arguments[1], &message, sizeof message))
        return REMAINDER_LOST;
    return plan_message(thread, transfer, &message, done, target, piece);
}

static enum remainder plan_events(const struct cut_call *cut, struct piece *piece)
{
    enum { LEAST = 1, MOST = 2, EVENTS = 3, EVENT_SIZE = 32 };
    uint64_t *arguments = piece->call.arguments, done = (uint64_t)cut->result;
    if (done >= arguments[LEAST])
        return REMAINDER_NONE;
    arguments[LEAST] -= done;
    arguments[MOST] -= done;
    arguments[EVENTS] += done * EVENT_SIZE;
    return REMAINDER_PIECE;
}

/* If enough has completed, waiting again returns at once; but a timeout operation ends only one. */
static enum remainder plan_uring_wait(const struct stopped *thread, const struct cut_call *cut,
                                      struct piece *piece)
{
    const uint64_t *arguments = cut->call.arguments;
    if (!(arguments[3] & URING_REGISTERED_RING) &&
        descriptor_has_timed_out_operation(thread, (int)arguments[0]))
        return REMAINDER_NONE;
    piece->call.arguments[1] = 0;
    piece->effect = cut->result ? PIECE_ONLY_WAITS : PIECE_REPLACES;
    return REMAINDER_PIECE;
}

enum remainder remainder_plan(const struct stopped *thread, struct cut_call *cut, bool slept,
                              struct piece *piece)
{
    enum { CLOSE_32_BIT = 6 };
    long number = cut->call.number;
    *piece = (struct piece){cut->call, .effect = cut->result < 0 ? PIECE_REPLACES : PIECE_ADDS};
    /* The descriptor is gone even if this fails. It sleeps to linger, or to drain a terminal. */
    if (number == (thread->is_32_bit ? CLOSE_32_BIT : SYS_close))
        return slept || cut->result < 0 ? REMAINDER_LOST : REMAINDER_NONE;
    if (cut->result < 0)
        return REMAINDER_PIECE;
    if (thread->is_32_bit)
        return REMAINDER_LOST;
    const struct transfer *transfer = transfer_of(number);
    if (transfer)
        return plan_transfer(thread, transfer, cut, piece);
    return number == CALL_IO_URING_ENTER ? plan_uring_wait(thread, cut, piece)
                                         : plan_events(cut, piece);
}

/* The piece has left its own length in scratch memory. */
static int64_t add_to_last_message(const struct stopped *thread, const struct cut_call *cut,
                                   const struct piece *piece)
{
    uint64_t last = last_message_of(cut) + offsetof(struct mmsghdr, msg_len);
    unsigned before, moved;
    if (!memory_read(thread->tid, last, &before, sizeof before) ||
        !memory_read(thread->tid, piece->call.arguments[1] + offsetof(struct mmsghdr, msg_len),
                     &moved, sizeof moved))
        return 0;
    memory_write(thread->tid, last, &(unsigned){before + moved}, sizeof moved);
    return moved;
}

int64_t remainder_book(const struct stopped *thread, struct cut_call *cut,
                       const struct piece *piece)
{
    int64_t result = thread->result, moved = MAX(result, 0);
    switch (piece->effect) {
    case PIECE_REPLACES:
        /* The first attempt has begun to connect, which the second would complain of. */
        if (!thread->is_32_bit && cut->call.number == SYS_connect && result == -EALREADY)
            result = -EINPROGRESS;
        cut->result = result < 0 && cut->result > 0 ? cut->result : result;
        return moved;
    case PIECE_ADDS:
        cut->result += moved;
        return moved;
    case PIECE_ADDS_TO_MESSAGE:
        return moved ? add_to_last_message(thread, cut, piece) : 0;
    default:
        return 0;
    }
}

/* The follow-up calls that complete a call which a signal has cut short. */
#include "own_thread.h"

#include <sys/mman.h>

enum { BUFFER = 0x10000, SECOND = 0x20000, THIRD = 0x30000, PEER = 0x40000 };

/* 10, 0, 20 and 30 bytes. */
static struct iovec vectors[] = {
    {(void *)BUFFER, 10}, {NULL, 0}, {(void *)SECOND, 20}, {(void *)THIRD, 30}};
static struct followup followup;

static enum call_plan plan_for_socket(struct system_call call, int64_t result, int type,
                                      int minimum)
{
    struct stopped thread = leaving(call, result);
    struct partial_call partial = {call, RETURN_PC, result, {.known = 1u << SOCKET_TYPE}};
    partial.socket.values[SOCKET_TYPE].number = type;
    partial.socket.values[RECEIVE_MINIMUM].number = minimum;
    partial.socket.known |= (unsigned)(minimum > 0) << RECEIVE_MINIMUM;
    return followup_plan(&thread, &partial, false, &followup);
}

static enum call_plan plan(struct system_call call, int64_t result)
{
    return plan_for_socket(call, result, SOCK_STREAM, 0);
}

static bool followup_is(struct system_call expected, enum followup_effect effect, int64_t size)
{
    return system_calls_equal(&followup.call, &expected) && followup.effect == effect &&
           followup.size == size;
}

static bool is_range(const struct iovec *vector, uint64_t start, size_t size)
{
    return AT(vector->iov_base) == start && vector->iov_len == size;
}

static bool followup_has_message(uint64_t start, size_t size)
{
    const struct msghdr *message = (const struct msghdr *)followup.call.arguments[1];
    return message->msg_iovlen == 1 && is_range(message->msg_iov, start, size) &&
           !message->msg_name && !message->msg_control && followup.size == (int64_t)size;
}

static uint64_t zeros(void)
{
    return open("/dev/zero", O_RDWR);
}

Test(call_followup, only_some_results_can_be_short)
{
    const struct {
        struct system_call call;
        int64_t result;
        bool may_be_short, is_often_short;
    } rows[] = {
        {CALL(SYS_wait4, 0), -EINTR, true},
        {CALL(SYS_wait4, 0), -512, true},
        {CALL(SYS_wait4, 0), -516, true},
        {CALL(SYS_wait4, 0), -511},
        {CALL(SYS_wait4, 0), -517},
        {CALL(SYS_wait4, 0), 1},
        {CALL(SYS_write, 1, BUFFER, 10), 9, true},
        {CALL(SYS_write, 1, BUFFER, 10), 10},
        {CALL(SYS_write, 1, BUFFER, 10), -EPIPE},
        {CALL(SYS_read, 1, BUFFER, 10), 0},
        {CALL(SYS_read, 1, BUFFER, 10), -EINTR, true},
        {CALL(SYS_read, 1, BUFFER, 10), 1, true, true},
        {CALL(SYS_recvfrom, 1, BUFFER, 10, MSG_WAITALL), 1, true},
        {CALL(SYS_recvmmsg, 1, BUFFER, 2), 2, true},
        {CALL(SYS_writev, 1, BUFFER, 2), 100, true},
        {CALL(SYS_io_getevents, 0, 2, 5), 1, true},
        {CALL(SYS_io_pgetevents, 0, 2, 5), 1, true},
        {CALL(SYS_io_getevents, 0, 2, 5), 2},
        {CALL(SYS_io_getevents, 0, 2, 5), 0},
        {CALL(CALL_IO_URING_ENTER, 3, 2, 1, 1), 2, true},
        {CALL(CALL_IO_URING_ENTER, 3, 2, 1, 1), 1},
        {CALL(CALL_IO_URING_ENTER, 3, 2, 0, 1), 2},
        {CALL(CALL_IO_URING_ENTER, 3, 2, 1, 0), 2},
        {CALL(SYS_bpf, 5), -EAGAIN, true},
        {CALL(SYS_bpf, 0), -EAGAIN},
        {CALL(SYS_close, 3), 0, true},
        {CALL(SYS_close, 3), -EBADF},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct stopped thread = leaving(rows[i].call, rows[i].result);
        cr_assert_eq(result_may_be_short(&thread), rows[i].may_be_short, "row %zu", i);
        cr_assert_eq(result_is_often_short(&thread), rows[i].is_often_short, "row %zu", i);
        thread.in_call = false;
        cr_assert_not(result_may_be_short(&thread), "row %zu", i);
    }
}

Test(call_followup, a_flat_transfer_continues_after_the_transferred_bytes)
{
    uint64_t pipe = pipe_end(0), tcp = tcp_socket(), zero = zeros(), file = memfd_create("file", 0);
    const struct system_call rows[][2] = {
        {CALL(SYS_write, pipe, BUFFER, 100), CALL(SYS_write, pipe, BUFFER + 30, 70)},
        {CALL(SYS_read, zero, BUFFER, 100), CALL(SYS_read, zero, BUFFER + 30, 70)},
        {CALL(SYS_pread64, zero, BUFFER, 100, 0), CALL(SYS_pread64, zero, BUFFER + 30, 70, 30)},
        {CALL(SYS_pwrite64, zero, BUFFER, 100, 7), CALL(SYS_pwrite64, zero, BUFFER + 30, 70, 37)},
        {CALL(SYS_sendto, tcp, BUFFER, 100, MSG_FASTOPEN | MSG_NOSIGNAL, PEER, 16),
         CALL(SYS_sendto, tcp, BUFFER + 30, 70, MSG_NOSIGNAL)},
        {CALL(SYS_recvfrom, tcp, BUFFER, 100, MSG_WAITALL, PEER, SECOND),
         CALL(SYS_recvfrom, tcp, BUFFER + 30, 70, MSG_WAITALL)},
        {CALL(SYS_sendfile, tcp, file, PEER, 100), CALL(SYS_sendfile, tcp, file, PEER, 70)},
        {CALL(SYS_sendfile, file, file, PEER, 100), CALL(SYS_sendfile, file, file, PEER, 70)},
        {CALL(SYS_copy_file_range, pipe, PEER, file, 0, 100),
         CALL(SYS_copy_file_range, pipe, PEER, file, 0, 70)},
        {CALL(SYS_splice, pipe, 0, tcp, 0, 100, SPLICE_F_MORE),
         CALL(SYS_splice, pipe, 0, tcp, 0, 70, SPLICE_F_MORE | SPLICE_F_NONBLOCK)},
        {CALL(SYS_splice, zero, 0, pipe, 0, 100),
         CALL(SYS_splice, zero, 0, pipe, 0, 70, SPLICE_F_NONBLOCK)},
        {CALL(SYS_getrandom, BUFFER, 100, 1), CALL(SYS_getrandom, BUFFER + 30, 70, 1)},
        {CALL(SYS_getdents64, file, BUFFER, 100), CALL(SYS_getdents64, file, BUFFER + 30, 70)},
        {CALL(SYS_write, (uint64_t)terminal(true, 0, 0), BUFFER, 100), {0}},
        {CALL(SYS_read, (uint64_t)open("/dev/urandom", O_RDONLY), BUFFER, 100), {0}},
        {CALL(SYS_write, (uint64_t)open("/dev/urandom", O_WRONLY | O_NONBLOCK), BUFFER, 100), {0}},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct system_call whole = rows[i][0],
                           typical = CALL(whole.number, whole.arguments[0], BUFFER + 30, 70);
        cr_assert_eq(plan(whole, 30), PLAN_FOLLOWUP, "row %zu", i);
        cr_assert(followup_is(rows[i][1].arguments[0] ? rows[i][1] : typical, RESULT_ADDS, 70),
                  "row %zu", i);
    }
}

Test(call_followup, a_transfer_that_is_naturally_short_is_complete)
{
    uint64_t pipe = pipe_end(0), tcp = tcp_socket(), file = memfd_create("file", 0),
             nonblocking = local_socket(SOCK_STREAM | SOCK_NONBLOCK), raw = terminal(false, 50, 0);
    struct msghdr message = {.msg_iov = vectors, .msg_iovlen = COUNT_OF(vectors)};
    cr_assert_eq(fcntl((int)raw, F_SETFL, O_NONBLOCK), 0);
    const struct system_call calls[] = {
        CALL(SYS_read, pipe, BUFFER, 100),
        CALL(SYS_read, file, BUFFER, 100),
        CALL(SYS_read, tcp, BUFFER, 100),
        CALL(SYS_read, raw, BUFFER, 100),
        CALL(SYS_read, (uint64_t)terminal(true, 50, 0), BUFFER, 100),
        CALL(SYS_read, (uint64_t)terminal(false, 30, 0), BUFFER, 100),
        CALL(SYS_recvfrom, nonblocking, BUFFER, 100, MSG_WAITALL),
        CALL(SYS_recvfrom, tcp, BUFFER, 100, MSG_WAITALL | MSG_DONTWAIT),
        CALL(SYS_write, file, BUFFER, 100),
        CALL(SYS_write, nonblocking, BUFFER, 100),
        CALL(SYS_write, (uint64_t)pipe_end(O_NONBLOCK), BUFFER, 100),
        CALL(SYS_sendto, tcp, BUFFER, 100, MSG_DONTWAIT),
        CALL(SYS_sendmsg, tcp, AT(&message), MSG_DONTWAIT),
        CALL(SYS_writev, pipe, AT(vectors), 3),
        CALL(SYS_splice, file, 0, pipe, 0, 100),
        CALL(SYS_sendfile, pipe, file, 0, 100),
    };
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        cr_assert_eq(plan(calls[i], 30), PLAN_COMPLETE, "row %zu", i);
    struct system_call datagram =
        CALL(SYS_recvfrom, (uint64_t)local_socket(SOCK_DGRAM), BUFFER, 100, MSG_WAITALL);
    cr_assert_eq(plan_for_socket(datagram, 30, SOCK_DGRAM, 0), PLAN_COMPLETE);
}

Test(call_followup, a_transfer_ends_at_the_kernels_limit)
{
    int64_t limit = (INT64_C(1) << 31) - getpagesize();
    struct system_call call = CALL(SYS_read, zeros(), BUFFER, UINT64_C(1) << 33);
    cr_assert_eq(plan(call, limit), PLAN_COMPLETE);
    cr_assert(plan(call, 30) == PLAN_FOLLOWUP && followup.size == limit - 30);
}

Test(call_followup, a_read_continues_only_to_its_minimum_size)
{
    uint64_t raw = terminal(false, 50, 0), local = local_socket(SOCK_STREAM);
    cr_assert_eq(plan(CALL(SYS_read, raw, BUFFER, 100), 30), PLAN_FOLLOWUP);
    cr_assert(followup_is(CALL(SYS_read, raw, BUFFER + 30, 20), RESULT_ADDS, 20));
    cr_assert_eq(plan_for_socket(CALL(SYS_read, local, BUFFER, 100), 30, SOCK_STREAM, 80),
                 PLAN_FOLLOWUP);
    cr_assert(followup_is(CALL(SYS_read, local, BUFFER + 30, 50), RESULT_ADDS, 50));
    cr_assert_eq(plan_for_socket(CALL(SYS_readv, local, AT(vectors), 4), 12, SOCK_STREAM, 15),
                 PLAN_FOLLOWUP);
    cr_assert(is_range((struct iovec *)followup.call.arguments[1], SECOND + 2, 3));
}

Test(call_followup, a_peek_and_a_failed_call_are_repeated_in_full)
{
    struct system_call peek =
        CALL(SYS_recvfrom, (uint64_t)tcp_socket(), BUFFER, 100, MSG_WAITALL | MSG_PEEK);
    cr_assert(plan(peek, 30) == PLAN_FOLLOWUP && followup_is(peek, RESULT_REPLACES, 0));
    struct system_call wait = CALL(SYS_epoll_pwait, 3, BUFFER, 1, 100);
    cr_assert(plan(wait, -EINTR) == PLAN_FOLLOWUP && followup_is(wait, RESULT_REPLACES, 0));
}

Test(call_followup, vectored_transfers_continue_in_the_unfinished_vector)
{
    uint64_t zero = zeros(), tcp = tcp_socket();
    static const long positioned[] = {SYS_preadv, SYS_preadv2, SYS_pwritev, SYS_pwritev2};
    static const uint64_t rows[][3] = {{9, BUFFER + 9, 1}, {10, SECOND, 20}, {35, THIRD + 5, 25}};
    struct msghdr message = {&message, 16, vectors, COUNT_OF(vectors)};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        uint64_t done = rows[i][0], start = rows[i][1], size = rows[i][2];
        for (size_t call = 0; call < COUNT_OF(positioned); call++) {
            cr_assert_eq(plan(CALL(positioned[call], zero, AT(vectors), 4, 7, 0, 1), done),
                         PLAN_FOLLOWUP);
            uint64_t scratch = followup.call.arguments[1];
            cr_assert(followup_is(CALL(positioned[call], zero, scratch, 1, 7 + done, 0, 1),
                                  RESULT_ADDS, size));
            cr_assert(is_range((struct iovec *)scratch, start, size));
        }
        cr_assert_eq(plan(CALL(SYS_sendmsg, tcp, AT(&message), MSG_FASTOPEN | MSG_MORE), done),
                     PLAN_FOLLOWUP);
        cr_assert(followup_has_message(start, size) && followup.call.arguments[2] == MSG_MORE);
        cr_assert_eq(plan(CALL(SYS_recvmsg, tcp, AT(&message), MSG_WAITALL), done), PLAN_FOLLOWUP);
        cr_assert(followup_has_message(start, size));
    }
    cr_assert_eq(plan(CALL(SYS_pwritev2, tcp, AT(vectors), 4, UINT64_MAX), 9), PLAN_FOLLOWUP);
    cr_assert_eq(followup.call.arguments[3], UINT64_MAX);
}

#ifdef __x86_64__
Test(call_followup, a_followup_preserves_the_red_zone)
{
    enum { RED_WORDS = 128 / sizeof *own_stack };
    uint64_t *zone = own_stack + COUNT_OF(own_stack) - RED_WORDS;
    cr_assert_eq(plan(CALL(SYS_readv, zeros(), AT(vectors), 4), 9), PLAN_FOLLOWUP);
    cr_assert_arr_eq(zone, (uint64_t[RED_WORDS]){0}, RED_WORDS * sizeof *zone);
}
#endif

Test(call_followup, the_calls_that_the_manual_lists_cannot_be_completed)
{
    uint64_t tcp = tcp_socket();
    struct msghdr message = {.msg_iov = vectors, .msg_iovlen = 4, .msg_control = &message};
    cr_assert_eq(plan(CALL(SYS_recvmsg, tcp, AT(&message), MSG_WAITALL), 5), PLAN_IMPOSSIBLE);
    message.msg_controllen = 24;
    cr_assert_eq(plan(CALL(SYS_recvmsg, tcp, AT(&message), MSG_WAITALL), 5), PLAN_COMPLETE);
    cr_assert(plan(CALL(SYS_sendmsg, tcp, AT(&message)), 5) == PLAN_FOLLOWUP &&
              followup_has_message(BUFFER + 5, 5));
    cr_assert_eq(plan_for_socket(CALL(SYS_read, tcp, BUFFER, 100), 30, SOCK_STREAM, 80),
                 PLAN_IMPOSSIBLE);
    cr_assert_eq(plan_for_socket(CALL(SYS_read, tcp, BUFFER, 100), 30, SOCK_STREAM, 30),
                 PLAN_COMPLETE);
    cr_assert_eq(plan(CALL(SYS_sendfile, (uint64_t)pipe_end(0), zeros(), 0, 100), 30),
                 PLAN_IMPOSSIBLE);

    struct stopped thread = leaving(CALL(SYS_close, tcp), 0);
    struct partial_call partial = {thread.call};
    cr_assert_eq(followup_plan(&thread, &partial, true, &followup), PLAN_IMPOSSIBLE);
    cr_assert_eq(followup_plan(&thread, &partial, false, &followup), PLAN_COMPLETE);
    cr_assert_eq(plan(thread.call, -EINTR), PLAN_IMPOSSIBLE);

    enum { READ_32_BIT = 3, WRITE_32_BIT = 4 };
    thread = leaving(CALL(WRITE_32_BIT, 0), 30);
    thread.is_32_bit = true;
    cr_assert(result_may_be_short(&thread));
    cr_assert_eq(
        followup_plan(&thread, &(struct partial_call){thread.call, .result = 30}, false, &followup),
        PLAN_IMPOSSIBLE);
    thread.call.number = READ_32_BIT;
    cr_assert_not(result_may_be_short(&thread));
}

Test(call_followup, a_batch_finishes_its_last_message_and_then_the_others)
{
    uint64_t tcp = tcp_socket();
    struct mmsghdr batch[5] = {[1] = {{.msg_iov = vectors, .msg_iovlen = 4}, 35}};
    struct partial_call partial = {CALL(SYS_sendmmsg, tcp, AT(batch), 5), RETURN_PC, 2};
    cr_assert(plan(partial.call, 2) == PLAN_FOLLOWUP && followup_has_message(THIRD + 5, 25));
    cr_assert(followup.effect == RESULT_ADDS_TO_MESSAGE && followup.call.arguments[2] == 1);

    ((struct mmsghdr *)followup.call.arguments[1])->msg_len = 25;
    struct stopped failed = leaving(followup.call, -EINTR), sent = leaving(followup.call, 1);
    cr_assert(followup_merge(&failed, &partial, &followup) == 0 && batch[1].msg_len == 35);
    cr_assert(followup_merge(&sent, &partial, &followup) == 25 && batch[1].msg_len == 60 &&
              partial.result == 2);

    cr_assert_eq(plan(partial.call, 2), PLAN_FOLLOWUP);
    cr_assert(followup_is(CALL(SYS_sendmmsg, tcp, AT(batch + 2), 3), RESULT_ADDS, 0));
    cr_assert_eq(plan(CALL(SYS_sendmmsg, tcp, AT(batch), 2), 2), PLAN_COMPLETE);
    cr_assert(plan(CALL(SYS_sendmmsg, tcp, AT(batch), 2000), 2) == PLAN_FOLLOWUP &&
              followup.call.arguments[2] == 1022);
    cr_assert(plan(CALL(SYS_recvmmsg, tcp, AT(batch), 2000), 2) == PLAN_FOLLOWUP &&
              followup.call.arguments[2] == 1998);
}

Test(call_followup, a_batch_waits_for_more_only_if_it_was_asked_to)
{
    uint64_t tcp = tcp_socket(), nonblocking = local_socket(SOCK_DGRAM | SOCK_NONBLOCK);
    struct mmsghdr batch[2] = {0};
    const struct timespec over = {0, 0}, brief = {0, 1}, whole = {1, 0};
    cr_assert_eq(plan(CALL(SYS_recvmmsg, tcp, AT(batch), 2, 0, AT(&brief)), 1), PLAN_FOLLOWUP);
    cr_assert_eq(plan(CALL(SYS_recvmmsg, tcp, AT(batch), 2, 0, AT(&whole)), 1), PLAN_FOLLOWUP);
    cr_assert_eq(plan(CALL(SYS_recvmmsg, tcp, AT(batch), 2, 0, AT(&over)), 1), PLAN_COMPLETE);
    cr_assert_eq(plan(CALL(SYS_recvmmsg, tcp, AT(batch), 2, MSG_WAITFORONE), 1), PLAN_COMPLETE);
    cr_assert_eq(plan(CALL(SYS_recvmmsg, tcp, AT(batch), 2, MSG_DONTWAIT), 1), PLAN_COMPLETE);
    cr_assert_eq(plan(CALL(SYS_recvmmsg, nonblocking, AT(batch), 2), 1), PLAN_COMPLETE);
}

Test(call_followup, a_wait_for_events_continues_for_those_that_are_missing)
{
    cr_assert_eq(plan(CALL(SYS_io_getevents, 9, 3, 8, BUFFER, PEER), 2), PLAN_FOLLOWUP);
    cr_assert(followup_is(CALL(SYS_io_getevents, 9, 1, 6, BUFFER + 64, PEER), RESULT_ADDS, 0));
    cr_assert_eq(plan(CALL(SYS_io_getevents, 9, 3, 8, BUFFER), 3), PLAN_COMPLETE);

    uint64_t ring = pipe_end(0);
    struct system_call wait = CALL(CALL_IO_URING_ENTER, ring, 0, 1, 1);
    cr_assert_eq(plan(CALL(CALL_IO_URING_ENTER, ring, 2, 1, 1), 2), PLAN_FOLLOWUP);
    cr_assert(followup_is(wait, RESULT_IGNORED, 0));
    cr_assert(plan(wait, 0) == PLAN_FOLLOWUP && followup_is(wait, RESULT_REPLACES, 0));
}

Test(call_followup, a_followup_never_undoes_progress)
{
    static const struct {
        long number;
        enum followup_effect effect;
        int64_t before, result, after, moved;
    } rows[] = {
        {SYS_write, RESULT_ADDS, 30, 5, 35, 5},
        {SYS_write, RESULT_ADDS, 30, -EPIPE, 30, 0},
        {SYS_recvfrom, RESULT_REPLACES, 30, 50, 50, 50},
        {SYS_recvfrom, RESULT_REPLACES, 30, -EAGAIN, 30, 0},
        {SYS_read, RESULT_REPLACES, -EINTR, 0, 0, 0},
        {SYS_read, RESULT_REPLACES, -EINTR, -EALREADY, -EALREADY, 0},
        {SYS_connect, RESULT_REPLACES, -EINTR, -EALREADY, -EINPROGRESS, 0},
        {CALL_IO_URING_ENTER, RESULT_REPLACES, 0, -ETIME, -ETIME, 0},
        {CALL_IO_URING_ENTER, RESULT_IGNORED, 2, 0, 2, 0},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct stopped thread = leaving(CALL(rows[i].number, 0), rows[i].result);
        struct partial_call partial = {thread.call, RETURN_PC, rows[i].before};
        followup.effect = rows[i].effect;
        cr_assert_eq(followup_merge(&thread, &partial, &followup), rows[i].moved, "row %zu", i);
        cr_assert_eq(partial.result, rows[i].after, "row %zu", i);
    }
}

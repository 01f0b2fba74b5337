/* The timeout that the tracer finds in an interrupted call. The values are from each man page. */
#include "own_thread.h"

#include <linux/futex.h>

#define SOME_NS INT64_C(2000000005)
#define RECEIVE_NS INT64_C(1250000000)
#define SEND_NS INT64_C(3000007000)

static const struct timespec some = {2, 5};
static const struct socket_options options = {
    .values = {[RECEIVE_TIMEOUT].time = {1, 250000}, [SEND_TIMEOUT].time = {3, 7}},
    .known = 1u << RECEIVE_TIMEOUT | 1u << SEND_TIMEOUT};

struct row {
    struct system_call call;
    struct timeout expected;
};

static struct timeout timeout_after(struct system_call call, int64_t result)
{
    struct stopped thread = leaving(call, result);
    return timeout_of(&thread, &(struct partial_call){call, RETURN_PC, result, options}, true);
}

static void assert_rows(const struct row *rows, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct timeout found = timeout_after(rows[i].call, -EINTR), expected = rows[i].expected;
        cr_assert_eq(found.length_ns, expected.length_ns, "row %zu: %ld", i, found.length_ns);
        cr_assert_eq(found.is_unknown, expected.is_unknown, "row %zu", i);
        cr_assert_eq(found.is_per_wait, expected.is_per_wait, "row %zu", i);
        cr_assert(!found.length_ns || found.result == expected.result, "row %zu", i);
    }
}

Test(call_timeouts, a_waits_timeout_comes_from_its_arguments)
{
    const struct timespec endless = {INT64_MAX, 0};
    const struct row rows[] = {
#ifdef SYS_poll
        {CALL(SYS_poll, 0, 0, 1500), {1500000000}},
        {CALL(SYS_poll, 0, 0, UINT32_MAX), {0}},
        {CALL(SYS_epoll_wait, 3, 0, 1, 1500), {1500000000}},
#endif
        {CALL(SYS_epoll_pwait, 3, 0, 1, 5000), {5000000000}},
        {CALL(SYS_epoll_pwait, 3, 0, 1, UINT32_MAX), {0}},
        {CALL(CALL_EPOLL_PWAIT2, 3, 0, 1, AT(&some)), {SOME_NS}},
        {CALL(CALL_EPOLL_PWAIT2, 3, 0, 1, 0), {0}},
        {CALL(CALL_EPOLL_PWAIT2, 3, 0, 1, AT(&endless)), {0}},
        {CALL(CALL_EPOLL_PWAIT2, 3, 0, 1, UNMAPPED), {.is_unknown = true}},
        {CALL(SYS_io_getevents, 0, 1, 1, 0, AT(&some)), {SOME_NS}},
        {CALL(SYS_io_pgetevents, 0, 1, 1, 0, AT(&some)), {SOME_NS}},
        {CALL(SYS_rt_sigtimedwait, 0, 0, AT(&some), 8), {SOME_NS, .result = -EAGAIN}},
        {CALL(SYS_semtimedop, 0, 0, 1, AT(&some)), {SOME_NS, .result = -EAGAIN}},
        {CALL(SYS_nanosleep, AT(&some), 0), {SOME_NS}},
        {CALL(SYS_nanosleep, AT(&some), AT(&some)), {0}},
        {CALL(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, AT(&some), 0), {SOME_NS}},
        {CALL(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, AT(&some), AT(&some)), {0}},
        {CALL(SYS_futex, 0, FUTEX_WAIT, 0, AT(&some)), {SOME_NS, .result = -ETIMEDOUT}},
        {CALL(SYS_futex, 0, FUTEX_WAIT_PRIVATE, 0, AT(&some)), {SOME_NS, .result = -ETIMEDOUT}},
        {CALL(SYS_futex, 0, FUTEX_WAIT_BITSET, 0, AT(&some)), {0}},
        {CALL(SYS_wait4, (uint64_t)tcp_socket()), {0}},
    };
    assert_rows(rows, COUNT_OF(rows));
    cr_assert_eq(timeout_after(CALL(SYS_nanosleep, AT(&some)), -ERESTART_RESTARTBLOCK).length_ns,
                 0);
}

Test(call_timeouts, io_uring_has_a_timeout_only_if_it_is_relative)
{
    enum { GETEVENTS = 1, EXT_ARG = 8, ABS_TIMER = 32, EXT_ARG_REG = 64 };
    enum { WAITS = GETEVENTS | EXT_ARG };
    const uint64_t extension[] = {0, 0, AT(&some)};
    const struct row rows[] = {
        {CALL(CALL_IO_URING_ENTER, 3, 0, 1, WAITS, AT(extension)), {SOME_NS, .result = -ETIME}},
        {CALL(CALL_IO_URING_ENTER, 3, 0, 1, GETEVENTS, AT(extension)), {0}},
        {CALL(CALL_IO_URING_ENTER, 3, 0, 1, WAITS | ABS_TIMER, AT(extension)), {0}},
        {CALL(CALL_IO_URING_ENTER, 3, 0, 1, WAITS | EXT_ARG_REG, AT(extension)),
         {.is_unknown = true}},
        {CALL(CALL_IO_URING_ENTER, 3, 0, 1, WAITS, UNMAPPED), {.is_unknown = true}},
    };
    assert_rows(rows, COUNT_OF(rows));
}

Test(call_timeouts, a_sockets_timeout_depends_on_the_calls_direction)
{
    uint64_t tcp = tcp_socket(), local = local_socket(SOCK_STREAM), pipe = pipe_end(0);
    const struct timeout in = {RECEIVE_NS, .result = -EAGAIN}, out = {SEND_NS, .result = -EAGAIN},
                         each_in = {RECEIVE_NS, .is_per_wait = true, .result = -EAGAIN},
                         each_out = {SEND_NS, .is_per_wait = true, .result = -EAGAIN};
    const struct row rows[] = {
        {CALL(SYS_read, tcp), in},
        {CALL(SYS_read, local), in},
        {CALL(SYS_readv, tcp), in},
        {CALL(SYS_preadv2, tcp), in},
        {CALL(SYS_recvfrom, tcp), in},
        {CALL(SYS_recvmsg, tcp), in},
        {CALL(SYS_accept, tcp), in},
        {CALL(SYS_accept4, tcp), in},
        {CALL(SYS_recvmmsg, tcp), each_in},
        {CALL(SYS_splice, tcp, 0, pipe), each_in},
        {CALL(SYS_write, tcp), out},
        {CALL(SYS_writev, tcp), out},
        {CALL(SYS_pwritev2, tcp), out},
        {CALL(SYS_sendto, tcp), out},
        {CALL(SYS_sendmsg, tcp), out},
        {CALL(SYS_write, local), each_out},
        {CALL(SYS_sendmmsg, tcp), each_out},
        {CALL(SYS_sendfile, tcp, pipe), each_out},
        {CALL(SYS_splice, pipe, 0, tcp), each_out},
        {CALL(SYS_connect, tcp), {SEND_NS, .result = -EINPROGRESS}},
        {CALL(SYS_connect, local), each_out},
        {CALL(SYS_write, pipe), {0}},
    };
    assert_rows(rows, COUNT_OF(rows));
    cr_assert_eq(timeout_after(CALL(SYS_read, tcp), -ERESTARTSYS).length_ns, 0);
}

Test(call_timeouts, an_unreadable_timeout_is_unknown)
{
    struct stopped thread = leaving(CALL(SYS_read, (uint64_t)tcp_socket()), -EINTR);
    struct partial_call partial = {thread.call,
                                   RETURN_PC,
                                   -EINTR,
                                   {.known = 1u << SEND_TIMEOUT, .missing = 1u << RECEIVE_TIMEOUT}};
    cr_assert(timeout_of(&thread, &partial, true).is_unknown);
    cr_assert_not(timeout_of(&thread, &partial, false).is_unknown);
    thread.is_32_bit = true;
    cr_assert(timeout_of(&thread, &partial, false).is_unknown);
    partial.result = -ERESTARTSYS;
    cr_assert_not(timeout_of(&thread, &partial, true).is_unknown);
}

Test(call_timeouts, a_raw_terminals_timeout_runs_from_the_start_or_between_bytes)
{
    uint64_t at_once = terminal(false, 0, 7), between = terminal(false, 4, 3);
    const struct row rows[] = {{CALL(SYS_read, at_once), {700000000, .is_per_wait = true}},
                               {CALL(SYS_write, at_once), {0}},
                               {CALL(SYS_read, between), {0}},
                               {CALL(SYS_read, (uint64_t)terminal(true, 0, 7)), {0}}};
    assert_rows(rows, COUNT_OF(rows));
    cr_assert_eq(timeout_after(CALL(SYS_read, between), 1).length_ns, 300000000);
}

Test(call_timeouts, a_timeout_that_can_follow_partial_progress_is_ambiguous)
{
    static const long numbers[] = {SYS_io_getevents, SYS_io_pgetevents, CALL_IO_URING_ENTER,
                                   SYS_read, SYS_sendto};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        cr_assert(timeout_is_ambiguous(&CALL(numbers[i], 0)), "call %ld", numbers[i]);
    cr_assert_not(timeout_is_ambiguous(&CALL(SYS_futex, 0)));
}

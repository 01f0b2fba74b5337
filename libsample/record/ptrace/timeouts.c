#include "timeouts.h"

#include "libsample/record/procfs.h"

#include <errno.h>
#include <sys/syscall.h>
#include <time.h>

/* Newer than some of the headers that this builds against. */
enum { EPOLL_PWAIT2 = 441 };
#define LONGEST_SECONDS (INT64_C(1) << 32)

static int64_t timespec_at(const struct stopped *thread, uint64_t address)
{
    struct timespec time;
    bool is_read =
        address &&
        read_stack(thread->tid, address, (uint8_t *)&time, sizeof time).size == sizeof time;
    return is_read && time.tv_sec < LONGEST_SECONDS ? time.tv_sec * NS_PER_S + time.tv_nsec : 0;
}

static int64_t socket_timeout(const struct stopped *thread, int option)
{
    struct timeval time;
    if (!call_socket_option(thread, option, &time, sizeof time) || time.tv_sec >= LONGEST_SECONDS)
        return 0;
    return time.tv_sec * NS_PER_S + time.tv_usec * NS_PER_US;
}

/* Of the calls that fail with EINTR though no handler has run (signal(7)); 0 if it has none. */
static int64_t timeout_of(const struct stopped *thread, int64_t *result)
{
    const uint64_t *arguments = thread->call.arguments;
    *result = -EAGAIN;
    switch (thread->call.number) {
#ifdef SYS_epoll_wait
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait:
        *result = 0;
        return (int)arguments[3] * NS_PER_MS;
    case EPOLL_PWAIT2:
        *result = 0;
        return timespec_at(thread, arguments[3]);
    case SYS_io_getevents:
        *result = 0;
        return timespec_at(thread, arguments[4]);
    case SYS_rt_sigtimedwait:
        return timespec_at(thread, arguments[2]);
    case SYS_semtimedop:
        return timespec_at(thread, arguments[3]);
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_accept:
    case SYS_accept4:
        return socket_timeout(thread, SO_RCVTIMEO);
    case SYS_connect:
        *result = -EINPROGRESS;
        return socket_timeout(thread, SO_SNDTIMEO);
    case SYS_write:
    case SYS_writev:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
        return socket_timeout(thread, SO_SNDTIMEO);
    default:
        return 0;
    }
}

void timeout_begin(struct timeout *timeout, const struct stopped *thread, int64_t since)
{
    int64_t result, length = timeout->deadline ? 0 : timeout_of(thread, &result);
    if (length > 0)
        *timeout =
            (struct timeout){since + length, result, thread->call.number, thread->return_pc, false};
}

void timeout_continue(struct timeout *timeout, struct stopped *thread)
{
    int64_t result = thread->result;
    bool is_same_call = thread->call.number == timeout->call && thread->return_pc == timeout->pc;
    bool is_entry = result == -ENOSYS;
    timeout->is_broken_off = false;
    if (is_same_call && (is_entry || (result == -EINTR && monotonic_ns() < timeout->deadline)))
        return;
    if (is_same_call && result == -EINTR) {
        thread->result = timeout->result;
        stopped_set_result(thread, thread->result);
    }
    *timeout = (struct timeout){0};
}

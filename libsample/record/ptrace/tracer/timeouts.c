#include "timeouts.h"

#include "libsample/record/os/procfs.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>

#define MAX_SECONDS (INT64_C(1) << 32) /* longer counts as no timeout, to avoid overflow */
#define DECISECOND_NS (100 * NS_PER_MS)
enum { URING_EXT_ARG = 1 << 3, URING_ABS_TIMER = 1 << 5, URING_EXT_ARG_REG = 1 << 6 };

static int64_t length_of(int64_t seconds, int64_t ns)
{
    return seconds < MAX_SECONDS ? seconds * NS_PER_S + ns : 0;
}

static struct timeout timespec_at(const struct stopped *thread, uint64_t address, int64_t result)
{
    struct timespec time = {0};
    bool is_unknown = address && !memory_read(thread->tid, address, &time, sizeof time);
    return (struct timeout){length_of(time.tv_sec, time.tv_nsec), is_unknown, .result = result};
}

static struct timeout uring_timeout(const struct stopped *thread, const struct system_call *call)
{
    struct {
        uint64_t signals;
        uint32_t signals_size, min_wait_us;
        uint64_t time;
    } extension = {0};
    uint64_t flags = call->arguments[3];
    if (!(flags & URING_EXT_ARG) || flags & URING_ABS_TIMER)
        return (struct timeout){0};
    if (flags & URING_EXT_ARG_REG ||
        !memory_read(thread->tid, call->arguments[4], &extension, sizeof extension))
        return (struct timeout){.is_unknown = true};
    return timespec_at(thread, extension.time, -ETIME);
}

static struct timeout socket_timeout(const struct stopped *thread, struct partial_call *partial,
                                     int fd, enum direction direction)
{
    long number = partial->call.number;
    enum socket_option option = direction == DIRECTION_IN ? RECEIVE_TIMEOUT : SEND_TIMEOUT;
    struct timeval time = socket_option(thread, fd, option, &partial->socket).time;
    bool is_local = socket_is_local(thread, fd),
         is_series = number == SYS_recvmmsg || number == SYS_sendmmsg || number == SYS_sendfile ||
                     number == SYS_splice;
    return (struct timeout){.length_ns = length_of(time.tv_sec, time.tv_usec * NS_PER_US),
                            .is_unknown = !(partial->socket.known & 1u << option),
                            .is_per_wait = (direction == DIRECTION_OUT && is_local) || is_series,
                            .result = number == SYS_connect && !is_local ? -EINPROGRESS : -EAGAIN};
}

/* If VMIN is set, VTIME applies only between bytes. */
static struct timeout terminal_timeout(const struct stopped *thread,
                                       const struct partial_call *partial, int fd)
{
    struct termios settings;
    if (!descriptor_raw_settings(thread, fd, &settings) ||
        (settings.c_cc[VMIN] && partial->result < 0))
        return (struct timeout){0};
    return (struct timeout){settings.c_cc[VTIME] * DECISECOND_NS, .is_per_wait = true};
}

static struct timeout descriptor_timeout(const struct stopped *thread, struct partial_call *partial)
{
    int fd;
    enum direction direction = call_direction(&partial->call, &fd);
    if (direction == DIRECTION_NONE)
        return (struct timeout){0};
    enum descriptor_kind kind = descriptor_kind(thread, fd);
    /* A splice may also be waiting for its source. */
    if (partial->call.number == SYS_splice && kind == DESCRIPTOR_PIPE) {
        direction = DIRECTION_IN;
        kind = descriptor_kind(thread, fd = (int)partial->call.arguments[0]);
    }
    /* A socket returns a restart code only if it has no timeout. */
    if (kind == DESCRIPTOR_SOCKET && !is_restart_code(partial->result))
        return socket_timeout(thread, partial, fd, direction);
    return kind == DESCRIPTOR_TERMINAL && direction == DIRECTION_IN
               ? terminal_timeout(thread, partial, fd)
               : (struct timeout){0};
}

/* The kernel preserves these calls' timeouts, unless they are reissued as after EINTR. */
static bool is_sleep(long number)
{
#ifdef SYS_poll
    if (number == SYS_poll)
        return true;
#endif
    return number == SYS_nanosleep || number == SYS_clock_nanosleep || number == SYS_futex;
}

/* A sleep that has overwritten its request with the remaining time needs no deadline. */
static struct timeout sleep_timeout(const struct stopped *thread, const struct system_call *call)
{
    const uint64_t *arguments = call->arguments;
    switch (call->number) {
    case SYS_nanosleep:
        return timespec_at(thread, arguments[0] == arguments[1] ? 0 : arguments[0], 0);
    case SYS_clock_nanosleep:
        return timespec_at(thread, arguments[2] == arguments[3] ? 0 : arguments[2], 0);
    case SYS_futex: /* the other operations take an absolute time */
        return timespec_at(thread,
                           ((int)arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT ? arguments[3] : 0,
                           -ETIMEDOUT);
    default:
        return (struct timeout){.length_ns = MAX((int)arguments[2], 0) * NS_PER_MS};
    }
}

struct timeout timeout_of(const struct stopped *thread, struct partial_call *partial, bool matters)
{
    const uint64_t *arguments = partial->call.arguments;
    if (thread->is_32_bit)
        return (struct timeout){.is_unknown = partial->result == -EINTR};
    switch (partial->call.number) {
#ifdef SYS_epoll_wait
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait:
        return (struct timeout){.length_ns = MAX((int)arguments[3], 0) * NS_PER_MS};
    case CALL_EPOLL_PWAIT2:
        return timespec_at(thread, arguments[3], 0);
    case SYS_io_getevents:
    case SYS_io_pgetevents:
        return timespec_at(thread, arguments[4], 0);
    case SYS_rt_sigtimedwait:
        return timespec_at(thread, arguments[2], -EAGAIN);
    case SYS_semtimedop:
        return timespec_at(thread, arguments[3], -EAGAIN);
    case CALL_IO_URING_ENTER:
        return uring_timeout(thread, &partial->call);
    default:
        if (partial->result == -EINTR && is_sleep(partial->call.number))
            return sleep_timeout(thread, &partial->call);
        return matters ? descriptor_timeout(thread, partial) : (struct timeout){0};
    }
}

bool timeout_is_ambiguous(const struct system_call *call)
{
    return call->number == SYS_io_getevents || call->number == SYS_io_pgetevents ||
           call->number == CALL_IO_URING_ENTER || call_direction(call, &(int){0});
}

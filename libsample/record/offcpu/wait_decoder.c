#include "wait_decoder.h"

#include "libsample/base/path.h"
#include "libsample/record/os/procfs.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>

/* A timespec in the target, in nanoseconds; 0 if absent or invalid. */
static int64_t read_time(uint32_t tid, uint64_t address)
{
    struct timespec time;
    return address && memory_read(tid, address, &time, sizeof time) && time.tv_sec >= 0 &&
                   time.tv_sec < INT32_MAX * INT64_C(2) && time.tv_nsec >= 0 &&
                   time.tv_nsec < NS_PER_S
               ? time.tv_sec * NS_PER_S + time.tv_nsec
               : 0;
}

/* Converts an absolute time on `clock` to the monotonic clock. */
static int64_t deadline_by(clockid_t clock, int64_t time)
{
    struct timespec now;
    return time && clock_gettime(clock, &now) == 0 ? monotonic_ns() + time - ns_of(now) : 0;
}

static void read_futex_timeout(uint32_t tid, const struct system_call *call,
                               struct wait_target *wait_target)
{
    int operation = (int)call->arguments[1], command = operation & FUTEX_CMD_MASK;
    int64_t time = read_time(tid, call->arguments[3]);
    bool is_real_time = operation & FUTEX_CLOCK_REALTIME || command == FUTEX_LOCK_PI;
    if (command == FUTEX_WAIT)
        wait_target->timeout_ns = time;
    else
        wait_target->deadline = deadline_by(is_real_time ? CLOCK_REALTIME : CLOCK_MONOTONIC, time);
}

/* S_IFIFO and so on, or 0. A file's type never changes, so the cached value suffices. */
static mode_t file_type(const struct operands *operands)
{
    char link[PATH_MAX];
    struct statx file;
    if (*operands->text != '/')
        return starts_with(operands->text, "pipe:") ? S_IFIFO : 0;
    path_format(link, "/proc/%u/fd/%d", operands->tid, operands->descriptors[0]);
    return statx(AT_FDCWD, link, AT_STATX_DONT_SYNC, STATX_TYPE, &file) == 0
               ? file.stx_mode & S_IFMT
               : 0;
}

sp_error *wait_decode_transfer(struct pipes *pipes, const struct operands *operands,
                               struct wait_target *wait_target)
{
    long number = operands->call.number;
    bool reads = number == SYS_read || number == SYS_readv;
    mode_t type = reads || number == SYS_write || number == SYS_writev ? file_type(operands) : 0;
    if (S_ISREG(type) || S_ISBLK(type))
        wait_target->kind = WAIT_EXTERNAL;
    if (!S_ISFIFO(type))
        return NULL;
    struct pipe_peers peers;
    TRY(pipes_find_peers(pipes, operands->pid, operands->text, reads, &peers));
    /* The peer may be too new to be in the task table. */
    wait_target->kind = peers.is_outside ? WAIT_UNKNOWN : WAIT_PIPE;
    wait_target->peer = peers.count == 1 && !peers.is_unsure && !peers.is_outside ? *peers.pids : 0;
    return NULL;
}

static void read_poll(uint64_t descriptors, int64_t timeout_ns, struct wait_target *wait_target)
{
    wait_target->kind = descriptors ? WAIT_UNKNOWN : WAIT_EXTERNAL;
    wait_target->timeout_ns = MAX(timeout_ns, 0);
}

static void read_sleep(uint32_t tid, const struct system_call *call,
                       struct wait_target *wait_target)
{
    const uint64_t *arguments = call->arguments;
    wait_target->kind = WAIT_EXTERNAL;
    wait_target->is_sleep = true;
    if (call->number == SYS_nanosleep)
        wait_target->timeout_ns = read_time(tid, arguments[0]);
    else if (arguments[1] & TIMER_ABSTIME)
        wait_target->deadline = deadline_by((clockid_t)arguments[0], read_time(tid, arguments[2]));
    else
        wait_target->timeout_ns = read_time(tid, arguments[2]);
}

sp_error *wait_decode(struct futexes *futexes, uint32_t pid, uint32_t tid,
                      const struct system_call *call, struct wait_target *wait_target)
{
    const uint64_t *arguments = call->arguments;
    switch (system_call_origin(call)) {
    case SYS_futex:
        read_futex_timeout(tid, call, wait_target);
        return futex_read(futexes, pid, tid, call, wait_target);
    case SYS_wait4:
    case SYS_waitid:
        wait_target->kind = WAIT_CHILD;
        wait_target->peer = awaited_child_of(call);
        return NULL;
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
        read_sleep(tid, call, wait_target);
        return NULL;
    case SYS_fsync:
    case SYS_fdatasync:
        wait_target->kind = WAIT_EXTERNAL;
        return NULL;
    case SYS_ppoll:
        read_poll(arguments[1], read_time(tid, arguments[2]), wait_target);
        return NULL;
    case SYS_pselect6:
        read_poll(arguments[0] || arguments[5], read_time(tid, arguments[4]), wait_target);
        return NULL;
#ifdef SYS_poll
    case SYS_poll:
        read_poll(arguments[1], (int)arguments[2] * NS_PER_MS, wait_target);
        return NULL;
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait:
        read_poll(1, (int)arguments[3] * NS_PER_MS, wait_target);
        return NULL;
    default:
        return NULL;
    }
}

#include "syscalls.h"

#include "libsample/base/path.h"
#include "libsample/record/procfs.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <sys/xattr.h>
#include <unistd.h>

/* Newer than some of the headers that this builds against. */
enum { PIDFD_OPEN = 434, PIDFD_GETFD = 438 };
enum { MEMORY_DEVICES = 1, MAX_VECTORS = 1024 };

bool call_failed_early(const struct stopped *thread)
{
    /* close() has released its descriptor even when it fails. */
    return thread->in_call && thread->result == -EINTR && thread->call.number != SYS_close;
}

bool call_was_waiting(const struct stopped *thread)
{
    return call_failed_early(thread) || (thread->in_call && thread->result <= -ERESTARTSYS &&
                                         thread->result >= -LAST_RESTART_CODE);
}

bool call_bears_a_stop(const struct system_call *call)
{
    static const long harmless[] = {
        SYS_futex,      SYS_nanosleep,     SYS_clock_nanosleep, SYS_restart_syscall,
        SYS_ppoll,      SYS_pselect6,      SYS_epoll_pwait,     SYS_wait4,
        SYS_waitid,     SYS_rt_sigsuspend, SYS_rt_sigtimedwait, SYS_semop,
        SYS_semtimedop, SYS_io_getevents,  SYS_flock,           SYS_fcntl,
        SYS_openat,     SYS_accept,        SYS_accept4,         SYS_read,
        SYS_readv,      SYS_recvfrom,      SYS_write,           SYS_writev,
        SYS_sendto};
    for (size_t i = 0; i < COUNT_OF(harmless); i++)
        if (call->number == harmless[i])
            return true;
    return call->number == SYS_recvmsg && !(call->arguments[2] & MSG_WAITALL);
}

bool call_socket_option(const struct stopped *thread, int option, void *value, socklen_t size)
{
    SCOPED_FD process = (int)syscall(PIDFD_OPEN, thread->pid, 0);
    SCOPED_FD socket = (int)syscall(PIDFD_GETFD, process, (int)thread->call.arguments[0], 0);
    return getsockopt(socket, SOL_SOCKET, option, value, &size) == 0;
}

/* Turns the original call into the one that moves the rest; false if nothing is left. */
static bool plan_rest(uint32_t tid, struct system_call *call, uint64_t done, uint64_t *size)
{
    uint64_t *buffer = &call->arguments[call->number != SYS_getrandom], *length = buffer + 1;
    if (call->number == SYS_writev) {
        struct iovec parts[MAX_VECTORS];
        size_t count = read_stack(tid, *buffer, (uint8_t *)parts,
                                  (size_t)MIN(*length, (uint64_t)MAX_VECTORS) * sizeof *parts)
                           .size /
                       sizeof *parts,
               i = 0;
        for (; i < count && done >= parts[i].iov_len; i++)
            done -= parts[i].iov_len;
        if (i == count)
            return false;
        call->number = SYS_write;
        *buffer = (uint64_t)parts[i].iov_base;
        *length = parts[i].iov_len;
    }
    if (done >= *length)
        return false;
    *buffer += done;
    *size = *length -= done;
    return true;
}

/* Whether the call moves all that it is asked to, unless a signal breaks in. */
static bool moves_everything(const struct stopped *thread)
{
    long number = thread->call.number;
    char path[PATH_MAX], protocol[32] = "";
    struct stat file;
    if (number == SYS_getrandom)
        return true;
    if (!path_format(path, "/proc/%u/task/%u/fd/%d", thread->pid, thread->tid,
                     (int)thread->call.arguments[0]) ||
        stat(path, &file) != 0)
        return false;
    if (number == SYS_read || number == SYS_pread64)
        return S_ISCHR(file.st_mode) && major(file.st_rdev) == MEMORY_DEVICES &&
               minor(file.st_rdev) >= 5 && minor(file.st_rdev) <= 9;
    if (number != SYS_recvfrom)
        return !S_ISREG(file.st_mode);
    /* Receiving on from a datagram socket would join two messages. */
    getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1);
    /* Before Linux 5.15, all local sockets have one name. */
    int type;
    return starts_with(protocol, "TCP") || equal(protocol, "UNIX-STREAM") ||
           (equal(protocol, "UNIX") && call_socket_option(thread, SO_TYPE, &type, sizeof type) &&
            type == SOCK_STREAM);
}

bool transfer_is_short(const struct stopped *thread)
{
    struct system_call call = thread->call;
    long number = call.number;
    uint64_t size;
    bool waits_for_all =
        number == SYS_recvfrom && (call.arguments[3] & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL;
    bool transfers = number == SYS_read || number == SYS_pread64 || number == SYS_write ||
                     number == SYS_writev || number == SYS_sendto || number == SYS_getrandom ||
                     waits_for_all;
    return transfers && thread->result > 0 &&
           plan_rest(thread->tid, &call, (uint64_t)thread->result, &size) &&
           moves_everything(thread);
}

static void restore_original(const struct transfer *transfer, struct stopped *thread)
{
    struct call_history *history = thread->history;
    *thread = transfer->original;
    thread->history = history;
    thread->result = (int64_t)transfer->done;
}

static void issue_rest(struct transfer *transfer, struct stopped *thread)
{
    struct system_call rest = transfer->original.call;
    if (!plan_rest(thread->tid, &rest, transfer->done, &transfer->piece))
        return transfer_end(transfer, thread);
    restore_original(transfer, thread);
    transfer->has_entered = false;
    stopped_make_call(thread, &rest);
}

void transfer_begin(struct transfer *transfer, const struct stopped *thread)
{
    *transfer =
        (struct transfer){.is_active = true, .original = *thread, .done = (uint64_t)thread->result};
    struct stopped changed = *thread;
    issue_rest(transfer, &changed);
}

void transfer_continue(struct transfer *transfer, struct stopped *thread)
{
    if (!transfer->has_entered) {
        transfer->has_entered = true;
        return;
    }
    transfer->done += (uint64_t)MAX(thread->result, 0);
    if ((uint64_t)thread->result == transfer->piece)
        issue_rest(transfer, thread);
    else
        transfer_end(transfer, thread);
}

void transfer_end(struct transfer *transfer, struct stopped *thread)
{
    restore_original(transfer, thread);
    transfer->is_active = false;
    stopped_set_result(thread, thread->result);
}

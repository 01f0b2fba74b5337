#include "wait_decoder.h"

#include "libsample/record/os/procfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* These bound the search for a pipe's peer, which runs on the sampling thread, and its cache. */
enum { MAX_PIPES = 4096, MAX_PROCESSES = 64, MAX_DESCRIPTORS = 128 };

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
    return time && clock_gettime(clock, &now) == 0
               ? monotonic_ns() + time - (now.tv_sec * NS_PER_S + now.tv_nsec)
               : 0;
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

/* A descriptor's target: a path, or a name such as "pipe:[INODE]". procfs serves the link itself,
 * whereas stat(2) on the file could hang on a dead NFS or FUSE server. */
static bool read_file_name(int folder, const char *link, char name[PATH_MAX])
{
    ssize_t size = readlinkat(folder, link, name, PATH_MAX - 1);
    name[MAX(size, 0)] = '\0';
    return size > 0;
}

/* S_IFIFO and so on, or 0. A file's type never changes, so the cached value suffices. */
static mode_t file_type(const char *link, const char *name)
{
    struct statx file;
    if (*name != '/')
        return starts_with(name, "pipe:") ? S_IFIFO : 0;
    return statx(AT_FDCWD, link, AT_STATX_DONT_SYNC, STATX_TYPE, &file) == 0
               ? file.stx_mode & S_IFMT
               : 0;
}

/* The permissions of a descriptor's link reflect its open mode. */
static bool has_end(uint32_t pid, const char *pipe, mode_t access, bool *is_unsure)
{
    int fd = task_open(pid, 0, "fd");
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    bool has = false;
    size_t count = 0;
    for (const struct dirent *entry; folder && !has && (entry = readdir(folder));) {
        char name[PATH_MAX];
        struct stat link;
        if (++count > MAX_DESCRIPTORS) {
            *is_unsure = true;
            break;
        }
        has = read_file_name(fd, entry->d_name, name) && equal(name, pipe) &&
              fstatat(fd, entry->d_name, &link, AT_SYMLINK_NOFOLLOW) == 0 && link.st_mode & access;
    }
    if (folder)
        closedir(folder);
    else
        release_fd(&fd);
    return has;
}

static struct pipe_peer find_peer(const struct task_table *task_table, uint32_t pid,
                                  const char *pipe, bool reads)
{
    struct pipe_peer peer = {.read_at = monotonic_ns()};
    bool is_unsure = task_table->processes.count > MAX_PROCESSES;
    size_t count = 0;
    for (size_t i = 0; !is_unsure && i < task_table->processes.count; i++) {
        const struct followed_process *process = &task_table->processes.items[i];
        if ((process->pid == pid && process->thread_count == 1) ||
            !has_end(process->pid, pipe, reads ? S_IWUSR : S_IRUSR, &is_unsure))
            continue;
        peer.pid = process->pid;
        count++;
    }
    peer.pid = count == 1 && !is_unsure ? peer.pid : 0;
    peer.is_outside = !count && !is_unsure;
    return peer;
}

static sp_error *read_transfer(struct wait_decoder *decoder, uint32_t pid, int fd, bool reads,
                               struct wait_target *wait_target)
{
    char path[64], name[PATH_MAX];
    snprintf(path, sizeof path, "/proc/%u/fd/%d", pid, fd);
    mode_t type = read_file_name(AT_FDCWD, path, name) ? file_type(path, name) : 0;
    if (S_ISREG(type) || S_ISBLK(type))
        wait_target->kind = WAIT_EXTERNAL;
    if (!S_ISFIFO(type))
        return NULL;
    if (decoder->pipes.count == MAX_PIPES)
        keyed_free(&decoder->pipes);
    uint32_t key = 2 * (uint32_t)hash_bytes(name, strlen(name), 0) + reads;
    struct pipe_peer *peer;
    TRY(keyed_find_or_add(&decoder->pipes, key, peer, (struct pipe_peer){0}));
    if (monotonic_ns() - peer->read_at > PIPE_PEER_TTL_NS)
        *peer = find_peer(decoder->futexes.task_table, pid, name, reads);
    /* The peer may be too new to be in the task table. */
    wait_target->kind = peer->is_outside ? WAIT_UNKNOWN : WAIT_PIPE;
    wait_target->peer = peer->pid;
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

static void read_wait_for_child(const struct system_call *call, struct wait_target *wait_target)
{
    const uint64_t *arguments = call->arguments;
    pid_t child = (pid_t)(call->number == SYS_wait4 ? arguments[0]
                          : arguments[0] == P_PID   ? arguments[1]
                                                    : 0);
    wait_target->kind = WAIT_CHILD;
    wait_target->peer = (uint32_t)MAX(child, 0);
}

/* A timed call that a stop interrupted resumes as restart_syscall, with the same arguments. */
static int64_t original_number(const struct system_call *call)
{
    enum { MIN_ADDRESS = 4096 };
    uint64_t first = call->arguments[0],
             operation = call->arguments[1] & ~(uint64_t)FUTEX_CLOCK_REALTIME;
    if (call->number != SYS_restart_syscall)
        return call->number;
    if (first < MIN_ADDRESS)
        return SYS_clock_nanosleep;
    return operation == FUTEX_WAIT_PRIVATE || operation == FUTEX_WAIT_BITSET_PRIVATE ? SYS_futex
                                                                                     : call->number;
}

sp_error *wait_decode(struct wait_decoder *decoder, uint32_t pid, uint32_t tid,
                      const struct system_call *call, struct wait_target *wait_target)
{
    const uint64_t *arguments = call->arguments;
    switch (original_number(call)) {
    case SYS_futex:
        read_futex_timeout(tid, call, wait_target);
        return futex_read(&decoder->futexes, pid, tid, call, wait_target);
    case SYS_read:
    case SYS_readv:
    case SYS_write:
    case SYS_writev:
        return read_transfer(decoder, pid, (int)arguments[0],
                             call->number == SYS_read || call->number == SYS_readv, wait_target);
    case SYS_wait4:
    case SYS_waitid:
        read_wait_for_child(call, wait_target);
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

void wait_decoder_free(struct wait_decoder *decoder)
{
    keyed_free(&decoder->pipes);
    futexes_free(&decoder->futexes);
}

#include "operands.h"

#include "sockets.h"

#include "libsample/base/path.h"
#include "libsample/record/os/procfs.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_LARGE_SETS = 1024 };
/* A large set is not read again for this many times as long as that took. */
enum { SET_PAUSE_FACTOR = 200 };

void descriptor_link(uint32_t tid, int descriptor, char *link, size_t size)
{
    char path[64];
    if (descriptor == AT_FDCWD)
        snprintf(path, sizeof path, "/proc/%u/cwd", tid);
    else
        snprintf(path, sizeof path, "/proc/%u/fd/%d", tid, descriptor);
    ssize_t length = readlink(path, link, size - 1);
    link[MAX(length, 0)] = '\0';
}

static void add_descriptor(struct operands *operands, int descriptor)
{
    operands->kind = OPERAND_DESCRIPTORS;
    if (operands->descriptor_count < MAX_LISTED)
        operands->descriptors[operands->descriptor_count] = descriptor;
    operands->descriptor_count++;
}

uint32_t awaited_child_of(const struct system_call *call)
{
    const uint64_t *arguments = call->arguments;
    pid_t child = (pid_t)(call->number == SYS_wait4 ? arguments[0]
                          : arguments[0] == P_PID   ? arguments[1]
                                                    : 0);
    return (uint32_t)MAX(child, 0);
}

/* Each of these reads the operands that start at `arguments`. */

static void read_descriptor(struct operands *operands, const uint64_t *arguments)
{
    if ((int)arguments[0] >= 0)
        add_descriptor(operands, (int)arguments[0]);
}

static void read_mapped_file(struct operands *operands, const uint64_t *arguments)
{
    if (!(arguments[0] & MAP_ANONYMOUS))
        read_descriptor(operands, arguments + 1);
}

/* An empty name means the descriptor itself, as in glibc's fstat(). */
static void read_path_at(struct operands *operands, const uint64_t *arguments)
{
    char buffer[PATH_MAX], folder[PATH_MAX] = "";
    buffer[read_stack(operands->tid, arguments[1], (uint8_t *)buffer, sizeof buffer - 1).size] = 0;
    const char *name = buffer;
    if (!*name) {
        read_descriptor(operands, arguments);
        return;
    }
    if (*name != '/')
        descriptor_link(operands->tid, (int)arguments[0], folder, sizeof folder);
    while (starts_with(name, "./"))
        name += strlen("./");
    name = equal(name, ".") ? "" : name;
    const char *slash = *folder && *name && !equal(folder, "/") ? "/" : "";
    if (path_format(operands->text, "%s%s%s", folder, slash, name) && *operands->text == '/')
        operands->kind = OPERAND_PATH;
}

static void read_path(struct operands *operands, const uint64_t *arguments)
{
    read_path_at(operands, (const uint64_t[]){(uint64_t)AT_FDCWD, arguments[0]});
}

static void read_address(struct operands *operands, const uint64_t *arguments)
{
    struct sockaddr_storage address = {0};
    socklen_t size = (socklen_t)MIN(arguments[1], sizeof address);
    if (memory_read(operands->tid, arguments[0], &address, size) &&
        format_socket_address(&address, size, operands->text))
        operands->kind = OPERAND_ADDRESS;
}

/* A datagram goes to the address that it is given, whatever its socket is connected to. */
static void read_sent(struct operands *operands, const uint64_t *arguments)
{
    if (arguments[4])
        read_address(operands, arguments + 4);
    else
        read_descriptor(operands, arguments);
}

/* Of several messages, the first stands for all. */
static void read_message(struct operands *operands, const uint64_t *arguments)
{
    struct msghdr message;
    if (memory_read(operands->tid, arguments[1], &message, sizeof message))
        read_sent(operands, (const uint64_t[]){arguments[0], [4] = (uintptr_t)message.msg_name,
                                               message.msg_namelen});
}

static void read_polled(struct operands *operands, const uint64_t *arguments)
{
    struct pollfd polled[FD_SETSIZE];
    operands->is_set = true;
    size_t count = MIN((uint32_t)arguments[1], COUNT_OF(polled));
    if (count && memory_read(operands->tid, arguments[0], polled, count * sizeof *polled))
        for (size_t i = 0; i < count; i++)
            read_descriptor(operands, &(uint64_t){(uint64_t)polled[i].fd});
}

static void read_selected(struct operands *operands, const uint64_t *arguments)
{
    fd_set sets[3] = {0};
    operands->is_set = true;
    int count = MIN(MAX((int)arguments[0], 0), FD_SETSIZE);
    for (size_t i = 0; count && i < COUNT_OF(sets); i++)
        if (arguments[1 + i])
            read_stack(operands->tid, arguments[1 + i], (uint8_t *)&sets[i], sizeof *sets);
    for (int fd = 0; fd < count; fd++)
        if (FD_ISSET(fd, &sets[0]) || FD_ISSET(fd, &sets[1]) || FD_ISSET(fd, &sets[2]))
            add_descriptor(operands, fd);
}

static void read_child(struct operands *operands, const uint64_t *arguments)
{
    (void)arguments;
    operands->kind = OPERAND_CHILD;
}

/* Calls are listed by name, since each architecture has only some. One that moves data between two
 * files is named after its destination. */
static const struct {
    void (*read)(struct operands *operands, const uint64_t *arguments);
    size_t first_argument;
    const char *calls;
} signatures[] = {
    {read_descriptor, 0,
     " read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2 lseek close ioctl"
     " fsync fdatasync syncfs sync_file_range fallocate ftruncate fadvise64 readahead flock fcntl"
     " fstat fstatfs fchmod fchown fchdir fgetxattr fsetxattr flistxattr getdents getdents64"
     " sendfile vmsplice accept accept4 listen shutdown getsockopt setsockopt recvfrom recvmsg"
     " recvmmsg epoll_wait epoll_pwait epoll_pwait2 io_uring_enter"
     " mq_timedsend mq_timedreceive "},
    {read_descriptor, 1, " tee "},
    {read_descriptor, 2, " splice copy_file_range epoll_ctl "},
    {read_mapped_file, 3, " mmap "},
    {read_path, 0,
     " open creat stat lstat statfs access readlink mkdir rmdir unlink rename link chmod"
     " chown lchown truncate utime utimes mknod getxattr lgetxattr setxattr lsetxattr listxattr"
     " llistxattr "},
    {read_path, 1, " symlink inotify_add_watch "},
    {read_path_at, 0,
     " openat openat2 newfstatat statx faccessat faccessat2 readlinkat mkdirat mknodat unlinkat"
     " renameat renameat2 linkat fchmodat fchownat utimensat "},
    {read_path_at, 1, " symlinkat "},
    {read_address, 1, " connect bind "},
    {read_sent, 0, " sendto "},
    {read_message, 0, " sendmsg sendmmsg "},
    {read_polled, 0, " poll ppoll "},
    {read_selected, 0, " select pselect6 "},
    {read_child, 0, " wait4 waitid "},
};

/* Leaves only the call. */
static void operands_clear(struct operands *operands)
{
    operands->kind = OPERAND_NONE;
    operands->descriptor_count = 0;
    operands->is_set = false;
    operands->text[0] = '\0';
}

static void read_links(struct operands *operands)
{
    char *link = operands->text;
    size_t count = operands->descriptor_count;
    for (size_t i = 0; count <= MAX_LISTED && i < count; i++, link += strlen(link) + 1)
        descriptor_link(operands->tid, operands->descriptors[i], link, PATH_MAX / count);
}

static void read_epoll_set(struct operands *operands, large_set_table *large_sets)
{
    char file[PATH_MAX], listing[128 * (MAX_COUNTED + 1)];
    uint64_t key = id_pair(operands->pid, (uint32_t)operands->descriptors[0]);
    struct large_set *known = keyed_find(large_sets, key);
    int64_t start = monotonic_ns();
    path_format(file, "fdinfo/%d", operands->descriptors[0]);
    operands_clear(operands);
    operands->is_set = true;
    if (known && start < known->expires_at) {
        operands->kind = OPERAND_DESCRIPTORS;
        operands->descriptor_count = known->count;
        return;
    }
    task_read(operands->pid, operands->tid, file, listing, sizeof listing);
    for (const char *at = listing; (at = strstr(at, "tfd:")); at++)
        add_descriptor(operands, (int)number_after(at, "tfd:", 10));
    read_links(operands);
    if (known)
        keyed_remove(large_sets, known);
    if (large_sets->count == MAX_LARGE_SETS)
        keyed_free(large_sets);
    struct large_set set = {operands->descriptor_count,
                            start + SET_PAUSE_FACTOR * (monotonic_ns() - start)};
    if (set.count > MAX_LISTED)
        succeeded(keyed_add(large_sets, key, set));
}

void operands_read(uint32_t pid, uint32_t tid, const struct system_call *call,
                   large_set_table *large_sets, struct operands *operands)
{
    operands->pid = pid;
    operands->tid = tid;
    operands->call = *call;
    operands_clear(operands);
    long number = call->is_32_bit ? -1 : system_call_origin(call);
    for (size_t i = 0; i < COUNT_OF(signatures); i++)
        if (system_call_is_among(number, signatures[i].calls))
            signatures[i].read(operands, call->arguments + signatures[i].first_argument);
    read_links(operands);
    if (operands->descriptor_count == 1 && equal(operands->text, "anon_inode:[eventpoll]"))
        read_epoll_set(operands, large_sets);
}

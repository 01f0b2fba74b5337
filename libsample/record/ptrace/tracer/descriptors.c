#include "descriptors.h"

#include "libsample/base/path.h"
#include "libsample/record/os/procfs.h"

#include <fcntl.h>
#include <linux/major.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LAST_GENERATOR_MINOR = 9, USB_MODEM_MAJOR = 166, USB_SERIAL_MAJOR = 188 };

static void path_of(const struct stopped *thread, int fd, char path[PATH_MAX])
{
    path_format(path, "/proc/%u/task/%u/fd/%d", thread->pid, thread->tid, fd);
}

static bool read_info(const struct stopped *thread, int fd, char *text, size_t size)
{
    char name[PATH_MAX];
    path_format(name, "fdinfo/%d", fd);
    return task_read(thread->pid, thread->tid, name, text, size);
}

/* Not /dev/tty or /dev/ptmx: opening those again gives another terminal. */
static bool is_terminal(uint32_t major)
{
    return major == TTY_MAJOR || major == USB_MODEM_MAJOR || major == USB_SERIAL_MAJOR ||
           (major >= UNIX98_PTY_SLAVE_MAJOR &&
            major < UNIX98_PTY_SLAVE_MAJOR + UNIX98_PTY_MAJOR_COUNT);
}

enum descriptor_kind descriptor_kind(const struct stopped *thread, int fd)
{
    char path[PATH_MAX];
    struct statx file;
    path_of(thread, fd, path);
    if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE, &file) != 0)
        return errno == EACCES ? DESCRIPTOR_DENIED : DESCRIPTOR_OTHER;
    switch (file.stx_mode & S_IFMT) {
    case S_IFIFO:
        return DESCRIPTOR_PIPE;
    case S_IFSOCK:
        return DESCRIPTOR_SOCKET;
    case S_IFCHR:
        if (file.stx_rdev_major == MEM_MAJOR && file.stx_rdev_minor <= LAST_GENERATOR_MINOR)
            return DESCRIPTOR_GENERATOR;
        return is_terminal(file.stx_rdev_major) ? DESCRIPTOR_TERMINAL : DESCRIPTOR_OTHER;
    default:
        return DESCRIPTOR_FILE;
    }
}

bool descriptor_blocks(const struct stopped *thread, int fd)
{
    char text[128];
    return !read_info(thread, fd, text, sizeof text) ||
           !(number_after(text, "flags:", 8) & O_NONBLOCK);
}

bool descriptor_raw_settings(const struct stopped *thread, int fd, struct termios *settings)
{
    char path[PATH_MAX];
    path_of(thread, fd, path);
    SCOPED_FD terminal = open(path, O_RDONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    return tcgetattr(terminal, settings) == 0 && !(settings->c_lflag & ICANON);
}

bool descriptor_has_timed_out_operation(const struct stopped *thread, int fd)
{
    _Static_assert(ETIME == 62, "the text below spells it");
    char text[16384];
    return read_info(thread, fd, text, sizeof text) && strstr(text, ", res:-62,");
}

static bool protocol_starts_with(const struct stopped *thread, int fd, const char *start)
{
    return starts_with(socket_protocol(thread->tid, fd).name, start);
}

bool socket_is_local(const struct stopped *thread, int fd)
{
    return protocol_starts_with(thread, fd, "UNIX");
}

bool socket_is_stream(const struct stopped *thread, int fd, struct socket_options *options)
{
    return protocol_starts_with(thread, fd, "TCP") ||
           protocol_starts_with(thread, fd, "UNIX-STREAM") ||
           socket_option(thread, fd, SOCKET_TYPE, options).number == SOCK_STREAM;
}

int socket_option_name(enum socket_option option)
{
    static const int names[SOCKET_OPTIONS] = {SO_TYPE, SO_RCVTIMEO, SO_SNDTIMEO, SO_RCVLOWAT};
    return names[option];
}

/* The duplicate keeps the socket open, which is harmless only while a call on it is stopped. */
static int descriptor_borrow(uint32_t pid, int descriptor)
{
    enum { PIDFD_OPEN = 434, PIDFD_GETFD = 438 }; /* missing from older kernel headers */
    SCOPED_FD process = (int)syscall(PIDFD_OPEN, pid, 0);
    return (int)syscall(PIDFD_GETFD, process, descriptor, 0);
}

union socket_value socket_option(const struct stopped *thread, int fd, enum socket_option option,
                                 struct socket_options *options)
{
    unsigned bit = 1u << option;
    if (!((options->known | options->missing) & bit)) {
        SCOPED_FD socket = descriptor_borrow(thread->pid, fd);
        socklen_t size = sizeof options->values[option];
        bool is_read = getsockopt(socket, SOL_SOCKET, socket_option_name(option),
                                  &options->values[option], &size) == 0;
        *(is_read ? &options->known : &options->missing) |= bit;
        options->fd = fd;
    }
    return options->values[option];
}

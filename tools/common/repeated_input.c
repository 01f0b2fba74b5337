#include "repeated_input.h"

#include "libsample/base/path.h"
#include "libsample/record/os/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CHUNK = 1 << 16, MAX_POLL_MS = 16 };

static sp_error *add_pipe(struct repeated_input *input, int fd)
{
    const char *folder = temporary_folder();
    TRY(vec_push(&input->pipes,
                 (struct inherited_pipe){fd, fcntl(fd, F_DUPFD_CLOEXEC, 0),
                                         open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600),
                                         .sink = -1, .stop = -1}));
    return vec_last(&input->pipes)->source < 0 || vec_last(&input->pipes)->kept < 0
               ? error_system("cannot keep the command's input for its later runs in %s (TMPDIR "
                              "names another place)",
                              folder)
               : NULL;
}

/* A pipe inherited with both ends is a channel, such as make's jobserver, and not an input. */
static sp_error *add_descriptor(struct repeated_input *input, const id_vec *fds, int fd)
{
    struct stat status, other_status;
    int access = fcntl(fd, F_GETFL) & O_ACCMODE;
    if (fstat(fd, &status) != 0 || access == O_WRONLY || fd == STDOUT_FILENO || fd == STDERR_FILENO)
        return NULL;
    if (S_ISREG(status.st_mode) || S_ISBLK(status.st_mode))
        return vec_push(&input->files, (struct inherited_file){fd, lseek(fd, 0, SEEK_CUR),
                                                               access == O_RDWR, status});
    if (fd != STDIN_FILENO)
        vec_each (other, fds)
            if ((fcntl((int)*other, F_GETFL) & O_ACCMODE) != O_RDONLY &&
                fstat((int)*other, &other_status) == 0 && other_status.st_dev == status.st_dev &&
                other_status.st_ino == status.st_ino)
                return NULL;
    return S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode) ? add_pipe(input, fd) : NULL;
}

sp_error *repeated_input_find(struct repeated_input *input)
{
    SCOPED_MEMORY id_vec all = {0};
    SCOPED_MEMORY id_vec fds = {0}; /* without FD_CLOEXEC, so a command inherits them */
    TRY(list_numbered("/proc/self/fd", &all));
    if (!all.count)
        return error_system("cannot list /proc/self/fd");
    vec_each (fd, &all)
        if (fcntl((int)*fd, F_GETFD) == 0)
            TRY(vec_push(&fds, *fd));
    vec_each (fd, &fds)
        TRY(add_descriptor(input, &fds, (int)*fd));
    return NULL;
}

/* Returns false once the run is over. */
static bool await(const struct inherited_pipe *pipe, int fd, short events, int timeout_ms)
{
    struct pollfd watched[] = {{pipe->stop, POLLIN, 0}, {fd, events, 0}};
    return poll(watched, COUNT_OF(watched), timeout_ms) >= 0 && !watched[0].revents;
}

static bool write_to_sink(const struct inherited_pipe *pipe, const char *data, ssize_t size)
{
    for (ssize_t written; size > 0; data += written, size -= written)
        if (!await(pipe, pipe->sink, POLLOUT, -1) ||
            (written = write(pipe->sink, data, (size_t)size)) < 0)
            return false;
    return true;
}

static bool save_data(struct inherited_pipe *pipe, const char *data, ssize_t size)
{
    for (ssize_t written; size > 0 && !pipe->error; data += written, size -= written) {
        written = pwrite(pipe->kept, data, (size_t)size, pipe->kept_size);
        pipe->error = written < 0 ? errno : 0;
        pipe->kept_size += MAX(written, 0);
    }
    return !pipe->error;
}

/* Only peeks until the command reads, so that unread input is left for the next process. */
static bool offer_first_chunk(struct inherited_pipe *pipe, char *buffer)
{
    if (!await(pipe, pipe->source, POLLIN, -1))
        return false;
    ssize_t size = recv(pipe->source, buffer, PIPE_BUF, MSG_PEEK);
    if (size > 0 && !write_to_sink(pipe, buffer, size))
        return false;
    size = size < 0 ? tee(pipe->source, pipe->sink, CHUNK, SPLICE_F_NONBLOCK) : size;
    int unread = (int)size;
    bool is_open = size > 0;
    for (int pause_ms = 1; is_open && unread == size; pause_ms = MIN(2 * pause_ms, MAX_POLL_MS)) {
        is_open = await(pipe, -1, 0, pause_ms);
        ioctl(pipe->sink, FIONREAD, &unread);
    }
    return unread < size && save_data(pipe, buffer, read(pipe->source, buffer, (size_t)size)) &&
           is_open;
}

static void *feed(void *argument)
{
    struct inherited_pipe *pipe = argument;
    char buffer[CHUNK];
    ssize_t size = 0;
    bool is_open = true;
    for (off_t at = 0; is_open && at < pipe->kept_size; at += size)
        is_open = (size = pread(pipe->kept, buffer, sizeof buffer, at)) > 0 &&
                  write_to_sink(pipe, buffer, size);
    is_open = is_open && (pipe->kept_size || offer_first_chunk(pipe, buffer));
    while (is_open && await(pipe, pipe->source, POLLIN, -1) &&
           (size = read(pipe->source, buffer, sizeof buffer)) > 0)
        is_open = save_data(pipe, buffer, size) && write_to_sink(pipe, buffer, size);
    release_fd(&pipe->sink);
    return NULL;
}

static sp_error *start_feeding(struct inherited_pipe *pipe)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_system("cannot repeat the command's input");
    SCOPED_FD read_end = ends[0];
    pipe->sink = ends[1];
    pipe->stop = eventfd(0, EFD_CLOEXEC);
    if (pipe->stop < 0 || fcntl(pipe->sink, F_SETFL, O_NONBLOCK) != 0 ||
        dup2(read_end, pipe->fd) < 0)
        return error_system("cannot repeat the command's input");
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    errno = pthread_create(&pipe->feeder, NULL, feed, pipe);
    pipe->is_feeding = !errno;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return pipe->is_feeding ? NULL : error_system("cannot repeat the command's input");
}

/* Rewinding such a file would overwrite what an earlier run wrote. */
static bool is_output(const struct inherited_file *file)
{
    struct stat status;
    return file->is_writable && fstat(file->fd, &status) == 0 &&
           (status.st_size != file->status.st_size ||
            memcmp(&status.st_mtim, &file->status.st_mtim, sizeof status.st_mtim) != 0);
}

sp_error *repeated_input_begin(struct repeated_input *input)
{
    vec_each (file, &input->files)
        if (!is_output(file))
            lseek(file->fd, file->start, SEEK_SET);
    vec_each (pipe, &input->pipes)
        TRY(start_feeding(pipe));
    return NULL;
}

sp_error *repeated_input_end(struct repeated_input *input)
{
    int error = 0;
    vec_each (pipe, &input->pipes) {
        if (pipe->is_feeding && eventfd_write(pipe->stop, 1) == 0)
            pthread_join(pipe->feeder, NULL);
        pipe->is_feeding = false;
        release_fd(&pipe->stop);
        pipe->stop = -1;
        error = error ? error : pipe->error;
    }
    errno = error;
    return error ? error_system("cannot keep the command's input for its later runs (TMPDIR names "
                                "another place)")
                 : NULL;
}

void repeated_input_free(struct repeated_input *input)
{
    succeeded(repeated_input_end(input));
    vec_each (pipe, &input->pipes) {
        release_fd(&pipe->source);
        release_fd(&pipe->kept);
    }
    vec_free(&input->files);
    vec_free(&input->pipes);
}

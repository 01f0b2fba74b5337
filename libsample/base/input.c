#include "input.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { READ_STEP = 1 << 16 }; /* for input of unknown size; a pipe's default capacity */

const char *input_name(const char *path)
{
    return equal(path, "-") ? "standard input" : path;
}

sp_error *input_open(const char *path, int *fd)
{
    *fd = equal(path, "-") ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                           : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    return *fd < 0 ? error_system("cannot open") : NULL;
}

sp_error *input_fill(int fd, byte_vec *bytes, size_t wanted)
{
    TRY(vec_reserve(bytes, wanted + 1));
    while (bytes->count < wanted) {
        ssize_t got = read(fd, bytes->items + bytes->count, wanted - bytes->count);
        if (got == 0)
            break;
        if (got > 0)
            bytes->count += (size_t)got;
        else if (errno != EINTR)
            return error_system("cannot read");
    }
    return NULL;
}

/* 0 if it is not known, as for a pipe or a file of /proc. */
static uint64_t size_of_rest(int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || !status.st_size)
        return 0;
    off_t offset = lseek(fd, 0, SEEK_CUR);
    return offset >= 0 && offset < status.st_size ? (uint64_t)(status.st_size - offset) : 0;
}

sp_error *input_read_rest(int fd, uint64_t max_bytes, byte_vec *bytes)
{
    uint64_t size = bytes->count + size_of_rest(fd);
    while (MAX(size, bytes->count) <= max_bytes) {
        size_t wanted = (size_t)MAX(size + 1, bytes->count + (size > bytes->count ? 0 : READ_STEP));
        TRY(input_fill(fd, bytes, wanted));
        if (bytes->count < wanted && bytes->count <= max_bytes) {
            bytes->items[bytes->count] = 0;
            return NULL;
        }
    }
    return error_too_large(max_bytes);
}

int open_regular(const char *path, int flags)
{
    struct stat status;
    if (fstatat(AT_FDCWD, path, &status, flags & O_NOFOLLOW ? AT_SYMLINK_NOFOLLOW : 0) != 0)
        return -1;
    if (S_ISREG(status.st_mode)) {
        /* Check again: the file may have been replaced since the stat. */
        int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | flags);
        if (fd < 0 || (fstat(fd, &status) == 0 && S_ISREG(status.st_mode)))
            return fd;
        close(fd);
    }
    errno = EINVAL;
    return -1;
}

sp_error *read_regular(const char *path, uint64_t max_bytes, byte_vec *bytes)
{
    SCOPED_FD fd = open_regular(path, 0);
    if (fd < 0)
        return errno == EINVAL ? error_argument("%s: not a regular file", path)
                               : error_system("%s", path);
    bytes->count = 0;
    return error_context(input_read_rest(fd, max_bytes, bytes), "%s", path);
}

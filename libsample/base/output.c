#include "output.h"

#include "path.h"
#include "random.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { MAX_LINKS = 40 }; /* the kernel's own limit, MAXSYMLINKS */

static sp_error *cannot_write(const char *name, int cause)
{
    errno = cause;
    return error_system("cannot write %s", name);
}

static sp_error *follow_link(const char *name, char path[PATH_MAX], const struct stat *status)
{
    if (status->st_uid != geteuid() && status->st_uid != 0)
        return error_argument("cannot write %s: it is a symbolic link that another user owns",
                              name);
    char link[PATH_MAX];
    ssize_t size = readlink(path, link, sizeof link - 1);
    if (size < 0)
        return cannot_write(name, errno);
    link[size] = '\0';
    size_t prefix_size = link[0] == '/' ? 0 : (size_t)folder_length(path);
    if (prefix_size + (size_t)size >= PATH_MAX)
        return cannot_write(name, ENAMETOOLONG);
    memcpy(path + prefix_size, link, (size_t)size + 1);
    return NULL;
}

sp_error *output_target(const char *path, char target[PATH_MAX])
{
    if (!*path)
        return error_argument("the output's name is empty");
    if (snprintf(target, PATH_MAX, "%s", path) >= PATH_MAX)
        return cannot_write(path, ENAMETOOLONG);
    struct stat status;
    /* Paths like /dev/stdout refer to an open descriptor, which cannot be replaced. */
    bool in_place = equal(path, "-");
    for (int links = 0; !in_place && lstat(target, &status) == 0; links++) {
        if (S_ISDIR(status.st_mode))
            return cannot_write(path, EISDIR);
        if (S_ISREG(status.st_mode))
            break;
        in_place = !S_ISLNK(status.st_mode) || starts_with(target, "/proc/") ||
                   starts_with(target, "/dev/fd/");
        if (!in_place)
            TRY(links < MAX_LINKS ? follow_link(path, target, &status) : cannot_write(path, ELOOP));
    }
    if (in_place)
        target[0] = '\0';
    return NULL;
}

/* The name is hidden, so that a tool that reads the whole folder skips the file. */
static void choose_temporary_name(struct output *output)
{
    snprintf(output->temporary, sizeof output->temporary, "%.*s.sp-%016" PRIx64,
             folder_length(output->target), output->target, random_from_system().state);
}

/* Another user may have planted the reference file, so its mode can only restrict the default. */
static mode_t mode_at_creation(const struct stat *reference)
{
    return !reference ? 0666
                      : S_IRUSR | S_IWUSR |
                            (reference->st_uid == geteuid() ? 0 : reference->st_mode & 0066);
}

/* If the group cannot be copied, the new one gets no more access than others. If fchmod() fails, as
 * on FAT, the file stays private. */
static void copy_permissions(int fd, const struct stat *reference)
{
    bool has_group = fchown(fd, (uid_t)-1, reference->st_gid) == 0;
    mode_t mode = reference->st_mode & 0777, group_as_others = (mode & S_IRWXO) << 3;
    fchmod(fd, has_group ? mode : mode & (S_IRWXU | group_as_others | S_IRWXO));
}

/* An O_TMPFILE leaves nothing behind if the process is killed. Linking it later needs /proc. */
static int open_temporary(struct output *output, const struct stat *reference)
{
    struct stat old;
    if (!reference && stat(output->target, &old) == 0)
        reference = &old;
    mode_t mode = mode_at_creation(reference);
    char folder[PATH_MAX + 1];
    snprintf(folder, sizeof folder, "%.*s.", folder_length(output->target), output->target);
    int fd = access("/proc/self/fd", X_OK) == 0
                 ? open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode)
                 : -1;
    if (fd < 0) {
        choose_temporary_name(output);
        fd = open(output->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    }
    if (fd < 0)
        output->temporary[0] = '\0';
    else if (reference && reference->st_uid == geteuid())
        copy_permissions(fd, reference);
    return fd;
}

sp_error *output_open(struct output *output, const char *path)
{
    return output_open_like(output, path, NULL);
}

sp_error *output_open_like(struct output *output, const char *path, const struct stat *reference)
{
    bool is_stdout = equal(path, "-");
    *output = (struct output){.name = is_stdout ? "standard output" : path};
    TRY(output_target(path, output->target));
    int fd = is_stdout           ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
             : output->target[0] ? open_temporary(output, reference)
                                 : open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return cannot_write(output->name, errno);
    output->stream = fdopen(fd, "w");
    if (output->stream)
        return NULL;
    close(fd);
    return error_memory();
}

static bool link_temporary(struct output *output)
{
    char descriptor[64];
    snprintf(descriptor, sizeof descriptor, "/proc/self/fd/%d", fileno(output->stream));
    choose_temporary_name(output);
    if (linkat(AT_FDCWD, descriptor, AT_FDCWD, output->temporary, AT_SYMLINK_FOLLOW) == 0)
        return true;
    output->temporary[0] = '\0';
    return false;
}

sp_error *output_commit(struct output *output)
{
    bool written = fflush(output->stream) == 0 && !ferror(output->stream);
    if (written && output->target[0] && !output->temporary[0])
        written = link_temporary(output);
    written = written && fclose(TAKE(output->stream)) == 0;
    if (written && output->target[0])
        written = rename(output->temporary, output->target) == 0;
    if (!written)
        return cannot_write(output->name, errno ? errno : EIO);
    output->temporary[0] = '\0';
    return NULL;
}

void output_discard(struct output *output)
{
    if (output->stream)
        fclose(TAKE(output->stream));
    if (output->temporary[0])
        unlink(output->temporary);
    output->temporary[0] = '\0';
}

sp_error *output_check(const char *path)
{
    SCOPED(output_discard) struct output output = {0};
    TRY(output_target(path, output.target));
    struct stat status;
    if (output.target[0] && lstat(output.target, &status) != 0 && errno != ENOENT)
        return cannot_write(path, errno);
    if (output.target[0])
        return output_open(&output, path);
    /* Opening a FIFO would block until it has a reader, and closing it would send that an EOF. */
    return equal(path, "-") || access(path, W_OK) == 0 ? NULL : cannot_write(path, errno);
}

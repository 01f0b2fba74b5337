#include "file_watch.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

/* A descriptor follows a file through renames and into containers, and is the quicker to look at.
 */
static int spare_copy(int fd)
{
    struct rlimit limit;
    bool are_plenty = getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)fd < limit.rlim_cur / 4;
    return are_plenty ? fcntl(fd, F_DUPFD_CLOEXEC, fd) : -1;
}

struct file_watch file_watch_start(int fd, const char *path, const struct stat *status)
{
    return (struct file_watch){.path = path, .status = *status, .fd = spare_copy(fd)};
}

void file_watch_stop(struct file_watch *watch)
{
    if (watch->path)
        release_fd(&watch->fd);
    *watch = (struct file_watch){0};
}

static bool same_time(struct timespec a, struct timespec b)
{
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

static bool look_by_path(const struct file_watch *watch, struct stat *now)
{
    return stat(watch->path, now) == 0 && now->st_ino == watch->status.st_ino &&
           now->st_dev == watch->status.st_dev;
}

static bool differs(const struct file_watch *watch)
{
    struct stat now;
    const struct stat *then = &watch->status;
    if (watch->fd >= 0 ? fstat(watch->fd, &now) != 0 : !look_by_path(watch, &now))
        return false;
    if (now.st_size != then->st_size || !same_time(now.st_mtim, then->st_mtim))
        return true;
    /* cp -p can put both back. Then only the inode's own time tells, if nothing else explains it.
     */
    return !same_time(now.st_ctim, then->st_ctim) && now.st_nlink == then->st_nlink &&
           now.st_mode == then->st_mode && now.st_uid == then->st_uid &&
           now.st_gid == then->st_gid && look_by_path(watch, &now);
}

bool file_watch_look(struct file_watch *watch)
{
    if (watch->path && !file_watch_saw_change(watch) && differs(watch))
        __atomic_store_n(&watch->has_changed, true, __ATOMIC_RELAXED);
    return file_watch_saw_change(watch);
}

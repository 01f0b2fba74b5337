#include "file_watch.h"

#include <fcntl.h>
#include <sys/resource.h>

/* fstat is faster than stat, and works across renames and containers, but uses a descriptor. */
static int dup_if_affordable(int fd)
{
    struct rlimit limit;
    bool has_spare_fds = getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)fd < limit.rlim_cur / 4;
    return has_spare_fds ? fcntl(fd, F_DUPFD_CLOEXEC, fd) : -1;
}

struct file_watch file_watch_start(int fd, const char *path, const struct stat *status)
{
    return (struct file_watch){.path = path, .status = *status, .fd = dup_if_affordable(fd)};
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

static bool stat_by_path(const struct file_watch *watch, struct stat *now)
{
    return stat(watch->path, now) == 0 && now->st_ino == watch->status.st_ino &&
           now->st_dev == watch->status.st_dev;
}

static bool differs(const struct file_watch *watch)
{
    struct stat now;
    const struct stat *then = &watch->status;
    if (watch->fd >= 0 ? fstat(watch->fd, &now) != 0 : !stat_by_path(watch, &now))
        return false;
    if (now.st_size != then->st_size || !same_time(now.st_mtim, then->st_mtim))
        return true;
    /* cp -p can restore both. A new ctime then reveals the write, unless metadata explains it. */
    return !same_time(now.st_ctim, then->st_ctim) && now.st_nlink == then->st_nlink &&
           now.st_mode == then->st_mode && now.st_uid == then->st_uid &&
           now.st_gid == then->st_gid && stat_by_path(watch, &now);
}

bool file_watch_check(struct file_watch *watch)
{
    if (watch->path && !file_watch_saw_change(watch) && differs(watch))
        __atomic_store_n(&watch->has_changed, true, __ATOMIC_RELAXED);
    return file_watch_saw_change(watch);
}

/*
 * Noticing that a file was written to or cut, which changes a mapping of it under its reader.
 * The kernel stamps a file before it changes a byte, so what was read before a look that finds
 * no change is the old contents.
 */
#pragma once

#include "libsample/base/common.h"

#include <sys/stat.h>

/* All zeros watches nothing, and never sees a change. */
struct file_watch {
    const char *path;
    struct stat status;
    int fd; /* -1 where descriptors are scarce, and the path has to do */
    bool has_changed;
};

/* Does not keep `fd`, and borrows `path`. `status` is from before the first read. */
struct file_watch file_watch_start(int fd, const char *path, const struct stat *status);
void file_watch_stop(struct file_watch *watch);
/* Looks at the file; once true, always true. Safe from several threads. */
bool file_watch_look(struct file_watch *watch);

/* What the last look found. */
static inline bool file_watch_saw_change(const struct file_watch *watch)
{
    return __atomic_load_n(&watch->has_changed, __ATOMIC_RELAXED);
}

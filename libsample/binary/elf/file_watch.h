/*
 * Detects that a file was written to or truncated, which changes any mapping of it. The kernel
 * updates the timestamps before the data, so anything read before a check that finds no change
 * comes from the old contents.
 */
#pragma once

#include "libsample/base/common.h"

#include <sys/stat.h>

/* A zeroed watch is inactive, and never reports a change. */
struct file_watch {
    const char *path;
    struct stat status;
    int fd; /* -1 if descriptors are scarce; the path is used instead */
    bool has_changed;
};

/* Does not keep `fd`, and borrows `path`. `status` must predate the first read. */
struct file_watch file_watch_start(int fd, const char *path, const struct stat *status);
void file_watch_stop(struct file_watch *watch);
/* Calls stat. Once true, the result stays true. Thread-safe. */
bool file_watch_check(struct file_watch *watch);

/* The result of the last check, without a system call. */
static inline bool file_watch_saw_change(const struct file_watch *watch)
{
    return __atomic_load_n(&watch->has_changed, __ATOMIC_RELAXED);
}

/*
 * A trace's only access to the system. The same events and the same host responses give the same
 * profile. The tools supply the real system, and tests a simulated one. The one exception is
 * separate debug data, which is located through `search_paths`.
 */
#pragma once

#include "libsample/base/input.h"

#include <sys/types.h>
#include <time.h>

struct host {
    void *context;
    uint64_t seed;
    uid_t user; /* the user who records */
    /* CLOCK_MONOTONIC or CLOCK_REALTIME, in nanoseconds. */
    int64_t (*now)(void *context, clockid_t clock);
    /* Like open_regular(). With O_DIRECTORY, opens a directory for use via /proc/self/fd; with
     * O_PATH, anything for fstat(). */
    int (*open_file)(void *context, const char *path, int flags);
    /* Returns the number of bytes read. */
    size_t (*read_memory)(void *context, uint32_t tid, uint64_t address, void *into, size_t size);
};

struct host system_host(void);

static inline int64_t host_now(const struct host *host, clockid_t clock)
{
    return host->now(host->context, clock);
}

static inline int host_open(const struct host *host, const char *path, int flags)
{
    return host->open_file(host->context, path, flags);
}

enum { MAX_PROC_FILE_SIZE = 1 << 20 }; /* ample for a status file of /proc or /sys */

/* Appends a whole file, followed by a NUL. Returns false if it cannot be read. */
static inline bool host_read_file(const struct host *host, const char *path, uint64_t max_bytes,
                                  byte_vec *contents)
{
    SCOPED_FD fd = host_open(host, path, 0);
    return fd >= 0 && succeeded(input_read_rest(fd, max_bytes, contents));
}

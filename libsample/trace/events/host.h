/*
 * All that a trace asks of the system around it. With the same events and the same answers from
 * its host, a trace writes the same profile. The tools supply the real system, and tests a
 * simulated one. Only a binary's separate debug data are found without it, by `search_paths`.
 */
#pragma once

#include "libsample/base/input.h"

#include <sys/types.h>
#include <time.h>

struct host {
    void *context;
    uint64_t seed;
    uid_t user; /* who records */
    /* CLOCK_MONOTONIC or CLOCK_REALTIME, in nanoseconds. */
    int64_t (*now)(void *context, clockid_t clock);
    /* As open_regular(); with O_DIRECTORY, a folder to which /proc/self/fd then leads. */
    int (*open_file)(void *context, const char *path, int flags);
    /* Gives the number of bytes that could be read. */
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

/* Appends a whole file, and puts a NUL behind it. False if it cannot be read. */
static inline bool host_read_file(const struct host *host, const char *path, uint64_t max_bytes,
                                  byte_vec *contents)
{
    SCOPED_FD fd = host_open(host, path, 0);
    return fd >= 0 && succeeded(input_read_rest(fd, max_bytes, contents));
}

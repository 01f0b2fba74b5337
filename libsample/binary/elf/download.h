/*
 * Fetches a file by build id from the servers in DEBUGINFOD_URLS. A download can take minutes, so a
 * watcher receives progress reports and can cancel it.
 */
#pragma once

#include "libsample/base/common.h"

enum download_kind { DOWNLOAD_EXECUTABLE, DOWNLOAD_DEBUG_FILE };

struct download {
    const char *name; /* the binary's path */
    int64_t start_ns;
    uint64_t bytes, total_bytes; /* total_bytes is 0 while unknown */
    bool is_slow;                /* long enough for the user to notice */
    bool is_finished;
};

struct download_watcher {
    void *context;
    /* Called on the downloading thread: before the start, at least once a second, and at the end.
     * Returning false cancels the download. May be NULL. */
    bool (*on_progress)(void *context, const struct download *download);
};

bool has_debuginfod_servers(void);
/* The file's path in libdebuginfod's cache, which the caller frees; or NULL. */
char *download_file(enum download_kind kind, const char *build_id, const char *name,
                    struct download_watcher watcher);

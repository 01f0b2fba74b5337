/*
 * Fetching a file by its build id from the servers in DEBUGINFOD_URLS. A server can take minutes,
 * so a watcher hears of each download as it goes on, and can call it off.
 */
#pragma once

#include "libsample/base/common.h"

enum download_kind { DOWNLOAD_EXECUTABLE, DOWNLOAD_DEBUG_FILE };

struct download {
    const char *name; /* of the binary that it is for */
    int64_t start_ns;
    uint64_t bytes, total_bytes; /* the total is 0 while it is not known */
    bool is_slow;                /* it has taken long enough for the user to notice */
    bool is_over;
};

struct download_watcher {
    void *context;
    /*
     * Called on the downloading thread: before the start, at least once a second, and at the end.
     * False calls the download off. May be NULL.
     */
    bool (*goes_on)(void *context, const struct download *download);
};

bool has_debuginfod_servers(void);
/* The file's path in libdebuginfod's cache, which the caller frees; or NULL. */
char *download_file(enum download_kind kind, const char *build_id, const char *name,
                    struct download_watcher watcher);

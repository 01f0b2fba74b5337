#include "download.h"

#include "libsample/base/text.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>

/* Just under libdebuginfod's 1 s poll of a silent server, so the first callback counts as slow. */
#define SLOW_NS (900 * NS_PER_MS)

#define LOOK_UP(library, function) ((__typeof__(function) *)dlsym(library, #function))

struct transfer {
    struct download download;
    struct download_watcher watcher;
};

/* libdebuginfod calls back on the thread that called it. */
static _Thread_local struct transfer *current_transfer;

bool has_debuginfod_servers(void)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    return servers && *skip_blanks(servers);
}

static bool report_progress(struct transfer *transfer)
{
    transfer->download.is_slow = monotonic_ns() - transfer->download.start_ns > SLOW_NS;
    return !transfer->watcher.on_progress ||
           transfer->watcher.on_progress(transfer->watcher.context, &transfer->download);
}

/* Without a total, `done` may count polling rounds instead of bytes. */
static int on_progress(debuginfod_client *client, long done, long total)
{
    (void)client;
    current_transfer->download.bytes = total > 0 ? (uint64_t)MAX(done, 0) : 0;
    current_transfer->download.total_bytes = (uint64_t)MAX(total, 0);
    return !report_progress(current_transfer);
}

static char *fetch(void *library, enum download_kind kind, const char *build_id)
{
    __auto_type begin = LOOK_UP(library, debuginfod_begin);
    __auto_type set_progress = LOOK_UP(library, debuginfod_set_progressfn);
    __auto_type find = kind == DOWNLOAD_EXECUTABLE ? LOOK_UP(library, debuginfod_find_executable)
                                                   : LOOK_UP(library, debuginfod_find_debuginfo);
    __auto_type end = LOOK_UP(library, debuginfod_end);
    debuginfod_client *client = begin && set_progress && find && end ? begin() : NULL;
    if (!client)
        return NULL;
    SCOPED_MEMORY char *path = NULL;
    set_progress(client, on_progress);
    SCOPED_FD fd = find(client, (const unsigned char *)build_id, 0, &path);
    end(client);
    return fd >= 0 ? TAKE(path) : NULL;
}

char *download_file(enum download_kind kind, const char *build_id, const char *name,
                    struct download_watcher watcher)
{
    struct transfer transfer = {{.name = name, .start_ns = monotonic_ns()}, watcher};
    /* Loaded on demand: it depends on libcurl and about thirty other libraries. */
    void *library = has_debuginfod_servers() && report_progress(&transfer)
                        ? dlopen("libdebuginfod.so.1", RTLD_LAZY | RTLD_NODELETE)
                        : NULL;
    if (!library)
        return NULL;
    current_transfer = &transfer;
    char *path = fetch(library, kind, build_id);
    current_transfer = NULL;
    dlclose(library);
    transfer.download.is_finished = true;
    report_progress(&transfer);
    return path;
}

/* Names for JIT code, from the perf-PID.map that runtimes write to /tmp. */
#include "state.h"

#include "libsample/base/path.h"
#include "libsample/base/text.h"

#include <fcntl.h>
#include <unistd.h>

enum { MAX_MAP_SIZE = 1 << 30, MAX_STATUS_SIZE = 1 << 20 };

void jit_identify(const struct trace *trace, struct image *image, uint32_t pid)
{
    image->jit_pid = pid;
    image->jit_owner = geteuid();
    char path[PATH_MAX];
    SCOPED_MEMORY byte_vec status = {0};
    if (!trace->options.live || !path_format(path, "/proc/%u/status", pid) ||
        !succeeded(read_regular(path, MAX_STATUS_SIZE, &status)))
        return;
    char *rest = (char *)status.items;
    for (const char *line; (line = next_line(&rest));) {
        /* The last column is the pid in the innermost namespace, and the uid that owns files. */
        const char *last = strrchr(line, '\t');
        uint64_t number;
        if (!last++ || !parse_decimal(&last, &number))
            continue;
        if (starts_with(line, "NSpid:"))
            image->jit_pid = (uint32_t)number;
        else if (starts_with(line, "Uid:"))
            image->jit_owner = (uid_t)number;
    }
    /* Held open, as the process's view of /tmp ends with the process. */
    if (image->jit_pid != pid && path_format(path, "/proc/%u/root/tmp", pid))
        image->jit_folder = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

sp_error *jit_load_names(const struct trace *trace, struct image *image)
{
    char path[PATH_MAX];
    const char *sysroot = trace->options.paths->sysroot;
    if (image->jit_folder >= 0)
        path_format(path, "/proc/self/fd/%d/perf-%u.map", image->jit_folder, image->jit_pid);
    else
        path_format(path, "%s/tmp/perf-%u.map", sysroot ? sysroot : "", image->jit_pid);
    /* Anyone can write to /tmp: take only the process's own file, and no link to another. */
    SCOPED_FD fd = open_regular(path, O_NOFOLLOW);
    SCOPED_MEMORY byte_vec text = {0};
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0 || status.st_nlink != 1 ||
        (status.st_uid != image->jit_owner && status.st_uid != 0))
        return NULL;
    if (!succeeded(input_read_rest(fd, MAX_MAP_SIZE, &text)))
        return NULL;
    struct symbols *symbols = &image->module->symbols;
    symbols_free(symbols);
    TRY(symbols_add_jit(symbols, (char *)text.items));
    symbols_sort(symbols);
    return NULL;
}

#include "jit.h"

#include "libsample/base/path.h"
#include "libsample/base/text.h"

#include <fcntl.h>
#include <unistd.h>

enum { MAX_MAP_SIZE = 1 << 30, MAX_STATUS_SIZE = 1 << 20 };

struct jit_map jit_map_of(const struct origin *origin, uint32_t pid)
{
    struct jit_map map = {.pid = pid, .owner = geteuid(), .folder = -1};
    char path[PATH_MAX];
    SCOPED_MEMORY byte_vec status = {0};
    if (!origin->live || !path_format(path, "/proc/%u/status", pid) ||
        !succeeded(read_regular(path, MAX_STATUS_SIZE, &status)))
        return map;
    char *rest = (char *)status.items;
    for (const char *line; (line = next_line(&rest));) {
        /* The last column is the pid in the innermost namespace, and the uid that owns files. */
        const char *last = strrchr(line, '\t');
        uint64_t number;
        if (!last++ || !parse_decimal(&last, &number))
            continue;
        if (starts_with(line, "NSpid:"))
            map.pid = (uint32_t)number;
        else if (starts_with(line, "Uid:"))
            map.owner = (uid_t)number;
    }
    /* Held open, as the process's view of /tmp ends with the process. */
    if (map.pid != pid && path_format(path, "/proc/%u/root/tmp", pid))
        map.folder = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return map;
}

void jit_map_free(struct jit_map *map)
{
    release_fd(&map->folder);
}

sp_error *jit_map_load(const struct jit_map *map, const struct origin *origin,
                       struct symbols *symbols)
{
    char path[PATH_MAX];
    const char *sysroot = origin->paths->sysroot;
    if (map->folder >= 0)
        path_format(path, "/proc/self/fd/%d/perf-%u.map", map->folder, map->pid);
    else
        path_format(path, "%s/tmp/perf-%u.map", sysroot ? sysroot : "", map->pid);
    /* Anyone can write to /tmp: take only the process's own file, and no link to another. */
    SCOPED_FD fd = open_regular(path, O_NOFOLLOW);
    SCOPED_MEMORY byte_vec text = {0};
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0 || status.st_nlink != 1 ||
        (status.st_uid != map->owner && status.st_uid != 0))
        return NULL;
    if (!succeeded(input_read_rest(fd, MAX_MAP_SIZE, &text)))
        return NULL;
    symbols_free(symbols);
    TRY(symbols_add_jit(symbols, (char *)text.items));
    symbols_sort(symbols);
    return NULL;
}

#include "connection.h"

#include <fcntl.h>
#include <sys/mman.h>

/* Large, because the seccomp fields follow the lists of groups and capabilities. */
enum { STATUS_SIZE = 8192 };

const struct heap_control *control;
struct heap_rings *rings;

static uint64_t parse_number(const char **text)
{
    uint64_t number = 0;
    for (; **text >= '0' && **text <= '9'; ++*text)
        number = 10 * number + (uint64_t)(**text - '0');
    *text += **text == ':';
    return number;
}

static uint64_t status_field(const char *status, const char *label)
{
    const char *value = after_substring(status, label);
    return value ? parse_number(&value) : 0;
}

/* The loader has made these same calls with the same flags, so any seccomp filter allows them.
 * Returns 0 under a filter that the recorder does not have, since later calls might be fatal. */
static uint32_t pid_unless_filtered(uint64_t recorders_depth)
{
    char status[STATUS_SIZE];
    long fd = system_call(SYS_openat, AT_FDCWD, (long)"/proc/self/status", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    long size = system_call(SYS_read, fd, (long)status, sizeof status - 1);
    system_call(SYS_close, fd);
    if (size <= 0 || size == sizeof status - 1)
        return 0;
    status[size] = '\0';
    uint64_t depth = seccomp_depth(status_field(status, "\nSeccomp:\t"),
                                   status_field(status, "\nSeccomp_filters:\t"));
    return depth > recorders_depth ? 0 : (uint32_t)status_field(status, "\nTgid:\t");
}

static void *map_file(const char *path, long size, bool writes)
{
    long fd =
        system_call(SYS_openat, AT_FDCWD, (long)path, (writes ? O_RDWR : O_RDONLY) | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    long memory =
        system_call(SYS_mmap, 0, size, PROT_READ | (writes ? PROT_WRITE : 0), MAP_SHARED, fd);
    system_call(SYS_close, fd);
    return memory < 0 ? NULL : (void *)memory;
}

uint32_t connection_open(char *const *environment)
{
    const char *text = find_variable(environment, HEAP_VARIABLE "=");
    if (!text)
        return 0;
    uint32_t pid = pid_unless_filtered(parse_number(&text));
    uint64_t inode = parse_number(&text);
    /* The path contains the recorder's pid, which may have been reused. If the inode matches, this
     * /proc is the recorder's, so `pid` is valid in the recorder's namespace. */
    struct stat file;
    file.st_ino = 0;
    file.st_size = 0;
    if (!pid || system_call(SYS_newfstatat, AT_FDCWD, (long)text, (long)&file) != 0 ||
        file.st_ino != inode || file.st_size != sizeof *control)
        return 0;
    const struct heap_control *page = map_file(text, sizeof *control, false);
    rings = page ? map_file(page->rings_path, sizeof *rings, true) : NULL;
    control = rings ? page : NULL;
    return control ? pid : 0;
}

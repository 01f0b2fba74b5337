#include "cache.h"

#include "libsample/base/path.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { MOST_BYTES = 256 << 20, KEPT_SECONDS = 30 * 24 * 3600 };

static int open_own_folder(int parent, const char *name, bool creates)
{
    struct stat status;
    if (creates)
        mkdirat(parent, name, 0700);
    SCOPED_FD folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 || fstat(folder, &status) != 0 || status.st_uid != geteuid() ||
        status.st_mode & S_IWOTH)
        return -1;
    return fcntl(folder, F_DUPFD_CLOEXEC, 0);
}

/* Under sudo the home may be another user's, and is then left alone. */
static int open_cache(bool creates)
{
    const char *given = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    bool is_given = given && *given == '/';
    SCOPED_FD own_home = !is_given && home ? open_own_folder(AT_FDCWD, home, false) : -1;
    SCOPED_FD caches = open_own_folder(own_home, is_given ? given : ".cache", creates);
    return open_own_folder(caches, "libsample", creates);
}

struct bytes cache_map(const char *key)
{
    SCOPED_FD folder = open_cache(false);
    SCOPED_FD file = openat(folder, key, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (file < 0 || fstat(file, &status) != 0 || status.st_uid != geteuid())
        return (struct bytes){0};
    void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    return data == MAP_FAILED ? (struct bytes){0} : (struct bytes){data, (size_t)status.st_size};
}

void cache_unmap(struct bytes *entry)
{
    if (entry->data)
        munmap((void *)entry->data, entry->size);
    *entry = (struct bytes){0};
}

/* Gives the size of what stays. */
static size_t remove_old(int folder)
{
    DIR *listing = fdopendir(openat(folder, ".", O_RDONLY | O_CLOEXEC));
    size_t kept = 0;
    struct stat status;
    if (!listing)
        return MOST_BYTES;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
            !S_ISREG(status.st_mode))
            continue;
        if (time(NULL) - status.st_mtime < KEPT_SECONDS || unlinkat(folder, entry->d_name, 0) != 0)
            kept += (size_t)status.st_size;
    }
    closedir(listing);
    return kept;
}

/* It gets its name only once it is on the disk, so no crash leaves a part of it. */
void cache_store(const char *key, struct bytes contents)
{
    struct rlimit file_size;
    char path[PATH_MAX];
    SCOPED_FD folder = open_cache(true);
    if (folder < 0 || getrlimit(RLIMIT_FSIZE, &file_size) != 0 ||
        contents.size > file_size.rlim_cur || remove_old(folder) + contents.size > MOST_BYTES)
        return;
    SCOPED_FD file = openat(folder, ".", O_WRONLY | O_TMPFILE | O_CLOEXEC, 0600);
    if (file < 0 || write(file, contents.data, contents.size) != (ssize_t)contents.size ||
        fdatasync(file) != 0 || !path_format(path, "/proc/self/fd/%d", file))
        return;
    unlinkat(folder, key, 0);
    linkat(AT_FDCWD, path, folder, key, AT_SYMLINK_FOLLOW);
}

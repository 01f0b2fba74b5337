#include "cache.h"

#include "libsample/base/hash.h"
#include "libsample/base/input.h"
#include "libsample/base/path.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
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

/* It follows the contents. */
static uint64_t checksum_of(const char *key, struct bytes contents)
{
    return hash_bytes(contents.data, contents.size, hash_bytes(key, strlen(key), 0));
}

bool cache_load(const char *key, byte_vec *contents)
{
    SCOPED_FD folder = open_cache(false);
    SCOPED_FD file = openat(folder, key, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    SCOPED_MEMORY byte_vec entry = {0};
    struct stat status;
    uint64_t checksum;
    if (file < 0 || fstat(file, &status) != 0 || status.st_uid != geteuid() ||
        !succeeded(input_read_rest(file, MOST_BYTES, &entry)) || entry.count < sizeof checksum)
        return false;
    entry.count -= sizeof checksum;
    memcpy(&checksum, entry.items + entry.count, sizeof checksum);
    if (checksum != checksum_of(key, bytes_of(&entry)))
        return false;
    *contents = (byte_vec){TAKE(entry.items), entry.count, entry.capacity};
    return true;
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

/* It gets its name only once it is whole. */
void cache_store(const char *key, struct bytes contents)
{
    struct rlimit file_size;
    char path[PATH_MAX];
    uint64_t checksum = checksum_of(key, contents);
    size_t size = contents.size + sizeof checksum;
    SCOPED_FD folder = open_cache(true);
    if (folder < 0 || getrlimit(RLIMIT_FSIZE, &file_size) != 0 || size > file_size.rlim_cur ||
        remove_old(folder) + size > MOST_BYTES)
        return;
    SCOPED_FD file = openat(folder, ".", O_WRONLY | O_TMPFILE | O_CLOEXEC, 0600);
    if (file < 0 || write(file, contents.data, contents.size) != (ssize_t)contents.size ||
        write(file, &checksum, sizeof checksum) != (ssize_t)sizeof checksum ||
        !path_format(path, "/proc/self/fd/%d", file))
        return;
    unlinkat(folder, key, 0);
    linkat(AT_FDCWD, path, folder, key, AT_SYMLINK_FOLLOW);
}

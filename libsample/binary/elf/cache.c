#include "cache.h"

#include "libsample/base/hash.h"
#include "libsample/base/path.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { MAX_AGE_SECONDS = 30 * 24 * 3600 }; /* frees the entries of old boots and packages */

static int open_own_dir(int parent, const char *name, bool creates)
{
    struct stat status;
    if (creates)
        mkdirat(parent, name, 0700);
    SCOPED_FD dir = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (dir < 0 || fstat(dir, &status) != 0 || status.st_uid != geteuid() ||
        status.st_mode & S_IWOTH)
        return -1;
    return fcntl(dir, F_DUPFD_CLOEXEC, 0);
}

/* Under sudo, $HOME may belong to another user. Nothing is cached in that case. */
static int open_cache(bool creates)
{
    const char *given = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    bool is_given = given && *given == '/';
    SCOPED_FD own_home = !is_given && home ? open_own_dir(AT_FDCWD, home, false) : -1;
    SCOPED_FD caches = open_own_dir(own_home, is_given ? given : ".cache", creates);
    return open_own_dir(caches, "libsample", creates);
}

/* Stored after the contents. */
static uint64_t checksum_of(const char *key, struct bytes contents)
{
    return hash_bytes(contents.data, contents.size, hash_bytes(key, strlen(key), 0));
}

bool cache_load(const char *key, byte_vec *contents)
{
    SCOPED_FD dir = open_cache(false);
    SCOPED_FD file = openat(dir, key, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    SCOPED_MEMORY byte_vec entry = {0};
    struct stat status;
    uint64_t checksum;
    if (file < 0 || fstat(file, &status) != 0 || status.st_uid != geteuid() ||
        !succeeded(input_read_rest(file, MAX_CACHE_SIZE, &entry)) || entry.count < sizeof checksum)
        return false;
    entry.count -= sizeof checksum;
    memcpy(&checksum, entry.items + entry.count, sizeof checksum);
    if (checksum != checksum_of(key, bytes_of(&entry)))
        return false;
    *contents = (byte_vec){TAKE(entry.items), entry.count, entry.capacity};
    return true;
}

/* Returns the total size of the remaining entries. */
static size_t remove_expired(int dir)
{
    DIR *listing = fdopendir(openat(dir, ".", O_RDONLY | O_CLOEXEC));
    size_t kept = 0;
    struct stat status;
    if (!listing)
        return MAX_CACHE_SIZE;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (fstatat(dir, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
            !S_ISREG(status.st_mode))
            continue;
        if (time(NULL) - status.st_mtime < MAX_AGE_SECONDS || unlinkat(dir, entry->d_name, 0) != 0)
            kept += (size_t)status.st_size;
    }
    closedir(listing);
    return kept;
}

/* The entry is written with O_TMPFILE and then linked, so readers never see a partial one. */
void cache_store(const char *key, struct bytes contents)
{
    struct rlimit file_size;
    char path[PATH_MAX];
    uint64_t checksum = checksum_of(key, contents);
    size_t size = contents.size + sizeof checksum;
    SCOPED_FD dir = open_cache(true);
    if (dir < 0 || getrlimit(RLIMIT_FSIZE, &file_size) != 0 || size > file_size.rlim_cur ||
        remove_expired(dir) + size > MAX_CACHE_SIZE)
        return;
    SCOPED_FD file = openat(dir, ".", O_WRONLY | O_TMPFILE | O_CLOEXEC, 0600);
    if (file < 0 || write(file, contents.data, contents.size) != (ssize_t)contents.size ||
        write(file, &checksum, sizeof checksum) != (ssize_t)sizeof checksum ||
        !path_format(path, "/proc/self/fd/%d", file))
        return;
    unlinkat(dir, key, 0);
    linkat(AT_FDCWD, path, dir, key, AT_SYMLINK_FOLLOW);
}

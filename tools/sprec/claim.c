#include "claim.h"

#include "libsample/base/path.h"
#include "libsample/base/random.h"

#include <fcntl.h>

/* Two recorders may see each other and both back off, so each retries after a random pause. */
enum { MAX_ATTEMPTS = 4, MAX_PAUSE_US = 2000 };

/* Hashes a name to one byte of the folder. The hash must stay the same in every release. */
static struct flock lock_for(const char *path, short type)
{
    uint64_t offset = 0;
    for (const char *letter = base_name(path); *letter; letter++)
        offset = offset * 1000003 + (unsigned char)*letter;
    return (struct flock){
        .l_type = type, .l_whence = SEEK_SET, .l_start = (off_t)(offset % INT64_MAX), .l_len = 1};
}

/* A folder allows only shared locks. If two processes lock and then test, one sees the other. */
static bool lock_alone(int folder, const char *path)
{
    struct flock own = lock_for(path, F_RDLCK), other = lock_for(path, F_WRLCK);
    return fcntl(folder, F_OFD_SETLK, &own) != 0 || fcntl(folder, F_OFD_GETLK, &other) != 0 ||
           other.l_type == F_UNLCK;
}

bool claim_paths(const char *const *paths, size_t count, int *claim)
{
    char folder[PATH_MAX];
    path_format(folder, "%.*s.", folder_length(paths[0]), paths[0]);
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        if (attempt)
            usleep((useconds_t)(random_from_system().state % MAX_PAUSE_US));
        *claim = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        size_t locked = 0;
        while (*claim >= 0 && locked < count && lock_alone(*claim, paths[locked]))
            locked++;
        if (*claim < 0 || locked == count)
            return true;
        close(*claim);
    }
    *claim = -1;
    return false;
}

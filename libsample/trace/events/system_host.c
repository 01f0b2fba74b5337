/* The real system as a host. No other file in trace/ accesses the system directly. */
#include "host.h"

#include "libsample/base/random.h"

#include <fcntl.h>
#include <sys/uio.h>

static int64_t now(void *context, clockid_t clock)
{
    (void)context;
    struct timespec time;
    clock_gettime(clock, &time);
    return ns_of(time);
}

static int open_file(void *context, const char *path, int flags)
{
    (void)context;
    return flags & (O_DIRECTORY | O_PATH) ? open(path, flags | O_PATH | O_CLOEXEC)
                                          : open_regular(path, flags);
}

static size_t read_memory(void *context, uint32_t tid, uint64_t address, void *into, size_t size)
{
    (void)context;
    ssize_t got = process_vm_readv((pid_t)tid, &(struct iovec){into, size}, 1,
                                   &(struct iovec){(void *)address, size}, 1, 0);
    return (size_t)MAX(got, 0);
}

struct host system_host(void)
{
    return (struct host){NULL, random_from_system().state, geteuid(), now, open_file, read_memory};
}

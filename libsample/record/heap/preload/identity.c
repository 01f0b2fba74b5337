#include "identity.h"

#include "sampler.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static uint64_t recorders_proc;
static uint32_t checked_pid;
static bool is_nested;
static OF_THREAD struct identity inner, outer;

static uint64_t device_of_proc(void)
{
    struct stat folder;
    return syscall(SYS_newfstatat, AT_FDCWD, "/proc/self", &folder, 0) == 0 ? folder.st_dev : 0;
}

/* The link reads PID/task/TID. */
static struct identity read_outer(void)
{
    char link[64];
    struct identity ids = {0};
    long size = syscall(SYS_readlinkat, AT_FDCWD, "/proc/thread-self", link, sizeof link);
    uint32_t *id = &ids.pid;
    for (long i = 0; i < size; i++) {
        if (link[i] == '/')
            id = &ids.tid;
        else if (link[i] >= '0' && link[i] <= '9')
            *id = 10 * *id + (uint32_t)(link[i] - '0');
    }
    return device_of_proc() == recorders_proc ? ids : (struct identity){0};
}

void identity_start(void)
{
    recorders_proc = device_of_proc();
    checked_pid = (uint32_t)syscall(SYS_getpid);
    is_nested = read_outer().pid != checked_pid;
}

struct identity identity_of_thread(void)
{
    struct identity own = {(uint32_t)syscall(SYS_getpid), (uint32_t)syscall(SYS_gettid)};
    /* A namespace's first processes have their parents outside it, which reads as 0. */
    if (own.pid != __atomic_exchange_n(&checked_pid, own.pid, __ATOMIC_RELAXED) &&
        !syscall(SYS_getppid))
        __atomic_store_n(&is_nested, true, __ATOMIC_RELAXED);
    if (!__atomic_load_n(&is_nested, __ATOMIC_RELAXED))
        return own;
    if (own.pid != inner.pid || own.tid != inner.tid)
        outer = read_outer();
    inner = own;
    return outer;
}

#include "usage.h"

#include "procfs.h"

#include "libsample/base/hash.h"

#include <fcntl.h>
#include <time.h>
#include <unistd.h>

static int64_t ns_of(struct timeval time)
{
    return time.tv_sec * NS_PER_S + time.tv_usec * NS_PER_US;
}

/* The stat file counts in hundredths of a second, so it only splits the exact clock's total. */
static void add_process(uint32_t pid, const struct task_status *status, bool with_children,
                        struct usage *usage)
{
    clockid_t clock;
    struct timespec exact;
    int64_t total = status->user_ns + status->system_ns;
    if (clock_getcpuclockid((pid_t)pid, &clock) == 0 && clock_gettime(clock, &exact) == 0)
        total = MAX(exact.tv_sec * NS_PER_S + exact.tv_nsec, status->system_ns);
    usage->user_ns += total - status->system_ns + (with_children ? status->children_user_ns : 0);
    usage->system_ns += status->system_ns + (with_children ? status->children_system_ns : 0);
}

static void add_live_descendants(struct usage *usage)
{
    SCOPED_MEMORY id_vec processes = {0};
    SCOPED(int_map_free) struct int_map parents = {0};
    struct task_status status;
    uint32_t self = (uint32_t)getpid();
    if (!succeeded(list_tasks(0, &processes)))
        return;
    vec_each (pid, &processes)
        if (task_status_read(*pid, 0, &status) &&
            !succeeded(int_map_put(&parents, *pid, status.parent)))
            return;
    vec_each (pid, &processes) {
        uint32_t ancestor = int_map_get(&parents, *pid);
        for (size_t steps = 0; ancestor != self && ancestor != NO_ID && steps < processes.count;
             steps++)
            ancestor = int_map_get(&parents, ancestor);
        if (ancestor == self && task_status_read(*pid, 0, &status))
            add_process(*pid, &status, true, usage);
    }
}

static bool read_machine(struct usage *usage)
{
    /* cpu USER NICE SYSTEM IDLE IOWAIT IRQ SOFTIRQ */
    char text[256], *at = text + strlen("cpu");
    SCOPED_FD fd = open("/proc/stat", O_RDONLY | O_CLOEXEC);
    if (!read_again(fd, text, sizeof text))
        return true;
    int64_t ns[7];
    for (size_t i = 0; i < COUNT_OF(ns); i++)
        ns[i] = strtoll(at, &at, 10) * (NS_PER_S / sysconf(_SC_CLK_TCK));
    *usage = (struct usage){ns[0] + ns[1], ns[2] + ns[5] + ns[6]};
    return true;
}

bool usage_read(const struct record_options *options, bool children_remain, struct usage *usage)
{
    if (options->whole_machine)
        return read_machine(usage);
    if (options->pid) {
        struct task_status status;
        if (!task_status_read((uint32_t)options->pid, 0, &status))
            return false;
        *usage = (struct usage){0};
        add_process((uint32_t)options->pid, &status, false, usage);
        return status.state != 'Z' || task_status_field((uint32_t)options->pid, "Threads", 10) > 1;
    }
    struct rusage ended;
    getrusage(RUSAGE_CHILDREN, &ended);
    *usage = (struct usage){ns_of(ended.ru_utime), ns_of(ended.ru_stime)};
    if (children_remain)
        add_live_descendants(usage);
    return true;
}

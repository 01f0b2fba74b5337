#include "usage.h"

#include "procfs.h"

#include <fcntl.h>
#include <unistd.h>

static int64_t ns_of(struct timeval time)
{
    return time.tv_sec * NS_PER_S + time.tv_usec * NS_PER_US;
}

struct usage usage_of_rusage(const struct rusage *rusage)
{
    return (struct usage){ns_of(rusage->ru_utime), ns_of(rusage->ru_stime), rusage->ru_minflt,
                          rusage->ru_majflt};
}

/* The stat file counts in hundredths of a second, so it only splits the exact clock's total. */
bool usage_of_process(uint32_t pid, bool with_children, struct usage *usage)
{
    struct task_status status;
    if (!task_status_read(pid, 0, &status))
        return false;
    int64_t total = usage_total(status.own);
    process_cpu_time(pid, &total);
    status.own.user_ns = MAX(total - status.own.system_ns, 0);
    *usage = with_children ? usage_plus(status.own, status.children) : status.own;
    return status.state != 'Z' || status.thread_count > 1;
}

struct machine_usage usage_of_machine(void)
{
    enum { USER, NICE, SYSTEM, IDLE, IOWAIT, IRQ, SOFTIRQ, STEAL, COLUMNS };
    char text[256], *at = text + strlen("cpu");
    SCOPED_FD fd = open("/proc/stat", O_RDONLY | O_CLOEXEC);
    if (!read_again(fd, text, sizeof text))
        return (struct machine_usage){0};
    int64_t ns[COLUMNS];
    for (size_t i = 0; i < COLUMNS; i++)
        ns[i] = strtoll(at, &at, 10) * (NS_PER_S / sysconf(_SC_CLK_TCK));
    return (struct machine_usage){
        {.user_ns = ns[USER] + ns[NICE], .system_ns = ns[SYSTEM] + ns[IRQ] + ns[SOFTIRQ]},
        ns[STEAL]};
}

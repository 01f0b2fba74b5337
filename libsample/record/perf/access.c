#include "access.h"

#include "libsample/record/os/procfs.h"
#include "libsample/trace/events/perf_record.h"

#include <errno.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

struct perf_event_attr dummy_event(void)
{
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
        .disabled = true,
        .exclude_kernel = true,
        .exclude_hv = true,
        .sample_id_all = true,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
    };
}

int event_open(struct perf_event_attr *attributes, uint32_t tid, uint32_t cpu, bool adapts)
{
    for (uint64_t precision = attributes->precise_ip;;) {
        int fd = (int)syscall(SYS_perf_event_open, attributes, (pid_t)tid, (int)cpu, -1,
                              PERF_FLAG_FD_CLOEXEC);
        if (fd >= 0 || !adapts)
            return fd;
        /* The errno for excessive precision varies by machine, so lower the precision first. */
        if (attributes->precise_ip && errno != EACCES && errno != EPERM) {
            attributes->precise_ip--;
            continue;
        }
        attributes->precise_ip = precision & 3;
        if (errno == EINVAL && attributes->read_format & FORMAT_LOST)
            attributes->read_format &= ~(uint64_t)FORMAT_LOST;
        else if (errno == EINVAL && attributes->build_id)
            attributes->build_id = false;
        else if ((errno == EINVAL || errno == EOPNOTSUPP) && attributes->exclude_guest)
            attributes->exclude_guest = false;
        else if ((errno == EACCES || errno == EPERM) && !attributes->exclude_kernel)
            attributes->exclude_kernel = attributes->exclude_callchain_kernel = true;
        else
            return fd;
    }
}

bool perf_sees_only_user_space(void)
{
    struct perf_event_attr attributes = dummy_event();
    attributes.exclude_kernel = false;
    SCOPED_FD event = event_open(&attributes, 0, UINT32_MAX, true);
    return event >= 0 && attributes.exclude_kernel;
}

static sp_error *explain_denial(const struct record_options *options, uint32_t tid, int cause)
{
    long paranoid = kernel_setting("kernel/perf_event_paranoid", 2),
         needed = options->whole_machine ? 0 : 2;
    if (cause == EACCES && paranoid > needed && geteuid() != 0)
        return sp_error_new(
            SP_ERROR_SYSTEM,
            "perf_event_open is denied (allow it with: sysctl kernel.perf_event_paranoid=%ld)",
            needed);
    if (cause == EACCES && options->pids.count && tid)
        return sp_error_new(SP_ERROR_SYSTEM,
                            "perf_event_open is denied for process %u; run as its owner or as root",
                            (uint32_t)task_status_field(tid, "Tgid", 10));
    /* Debian's and Ubuntu's paranoid levels above 2 ignore CAP_PERFMON. */
    return sp_error_new(SP_ERROR_SYSTEM,
                        "perf_event_open is denied (in a container, allow it in the seccomp "
                        "profile or with --cap-add %s)",
                        paranoid > 2 ? "SYS_ADMIN" : "PERFMON");
}

sp_error *explain_open_failure(const struct record_options *options,
                               const struct perf_event_attr *attributes, uint32_t tid, bool *denied)
{
    int cause = errno;
    long maximum = kernel_setting("kernel/perf_event_max_sample_rate", MAX_RATE);
    if (attributes->freq && (cause == ENOENT || cause == EOPNOTSUPP || cause == ENODEV))
        return error_argument("this machine cannot sample the event '%s' (virtual machines often "
                              "have no hardware counters)",
                              options->event);
    if (attributes->freq && cause == EINVAL && (long)options->rate > maximum)
        return error_coded("rate-too-high",
                           error_argument("the kernel allows at most %ld samples a second (sysctl "
                                          "kernel.perf_event_max_sample_rate)",
                                          maximum));
    *denied = cause != ENOMEM;
    if (cause == EPERM || cause == EACCES || cause == ENOSYS)
        return explain_denial(options, tid, cause);
    if (cause == EMFILE)
        return sp_error_new(SP_ERROR_SYSTEM,
                            "perf_event_open needs a descriptor for each thread on each CPU, and "
                            "there are too few (raise ulimit -n)");
    errno = cause;
    return error_system("perf_event_open failed");
}

int64_t record_clock_offset(void)
{
    /* monotonic SECONDS NANOSECONDS */
    char text[256], *at = text + strlen("monotonic");
    if (!task_read((uint32_t)getpid(), 0, "timens_offsets", text, sizeof text) ||
        !starts_with(text, "monotonic"))
        return 0;
    int64_t seconds = strtoll(at, &at, 10);
    return seconds * NS_PER_S + strtoll(at, NULL, 10);
}

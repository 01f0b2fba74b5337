/* CPU time and page faults, as the kernel accounts them. */
#pragma once

#include "libsample/base/common.h"

#include <sys/resource.h>

/* Monotonic counters; a recording's usage is the difference of two readings. */
struct usage {
    int64_t user_ns, system_ns;
    int64_t minor_faults, major_faults;
};

static inline int64_t usage_total(struct usage usage)
{
    return usage.user_ns + usage.system_ns;
}

static inline struct usage usage_plus(struct usage a, struct usage b)
{
    return (struct usage){a.user_ns + b.user_ns, a.system_ns + b.system_ns,
                          a.minor_faults + b.minor_faults, a.major_faults + b.major_faults};
}

static inline struct usage usage_since(struct usage now, struct usage then)
{
    return (struct usage){
        MAX(now.user_ns - then.user_ns, 0), MAX(now.system_ns - then.system_ns, 0),
        MAX(now.minor_faults - then.minor_faults, 0), MAX(now.major_faults - then.major_faults, 0)};
}

static inline struct usage usage_of_rusage(const struct rusage *used)
{
    return (struct usage){used->ru_utime.tv_sec * NS_PER_S + used->ru_utime.tv_usec * NS_PER_US,
                          used->ru_stime.tv_sec * NS_PER_S + used->ru_stime.tv_usec * NS_PER_US,
                          used->ru_minflt, used->ru_majflt};
}

struct machine_usage {
    struct usage used;
    int64_t stolen_ns; /* hypervisor steal time */
};

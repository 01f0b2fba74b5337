/* Time for which a cgroup CPU quota, such as `docker --cpus`, throttled a process. */
#pragma once

#include "libsample/base/common.h"

#include <limits.h>

struct quota {
    char group[PATH_MAX]; /* its directory; empty before the first read */
    int64_t counted_ns;   /* the kernel's counter at the last read */
    int64_t throttled_ns; /* since the first read, summed over CPUs */
};

/* Tolerates a process that has moved to another group, or exited. */
void quota_read(struct quota *quota, uint32_t pid);

/* The time for which the quota of a process's control group, as of `docker --cpus`, has held it
 * back. */
#pragma once

#include "libsample/base/common.h"

#include <limits.h>

/* All zeros has read nothing. */
struct quota {
    char group[PATH_MAX]; /* its folder */
    int64_t counted_ns;   /* by the kernel, when that was last read */
    int64_t throttled_ns; /* since the first reading; each CPU counts on its own */
};

/* A process may move to another group, and may have gone. */
void quota_read(struct quota *quota, uint32_t pid);

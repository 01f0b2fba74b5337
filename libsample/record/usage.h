/* The kernel's own count of the CPU time that the profiled processes have used. */
#pragma once

#include "record.h"

struct usage {
    int64_t user_ns, system_ns;
};

static inline int64_t usage_total(struct usage usage)
{
    return usage.user_ns + usage.system_ns;
}

/*
 * A count that only grows; a recording's share is the difference of two. False, leaving *usage
 * as it was, if the process that was attached to has ended.
 */
bool usage_read(const struct record_options *options, bool children_remain, struct usage *usage);

/* A token bucket for the time that stops at system calls may take from a program. */
#pragma once

#include "libsample/base/common.h"

/*
 * A traced call costs about 25 us, so this covers the start of a C program and a burst of 200
 * calls. It is also the most that a debt can come to.
 */
#define FULL_ALLOWANCE_NS (5 * NS_PER_MS)

/*
 * It grows by these shares of the time that passes. The first lets 3,000 calls a second be traced
 * for good. A thread that makes more runs untraced, and its attempts to come back cost the second.
 */
enum { TRACED_PERCENT = 8, UNTRACED_PERCENT = 1 };

struct allowance {
    int64_t left_ns, updated_at;
};

static inline struct allowance allowance_full(void)
{
    return (struct allowance){FULL_ALLOWANCE_NS, monotonic_ns()};
}

static inline void allowance_update(struct allowance *allowance, int64_t now, int percent,
                                    int64_t cost_ns)
{
    int64_t grown = allowance->left_ns + (now - allowance->updated_at) * percent / 100;
    allowance->left_ns = MAX(MIN(grown, FULL_ALLOWANCE_NS) - cost_ns, -FULL_ALLOWANCE_NS);
    allowance->updated_at = now;
}

/* A token bucket that limits the time a program loses to stops at system calls. */
#pragma once

#include "libsample/base/common.h"

/* A traced call costs about 25 us, so this covers a C program's startup and a burst of 200 calls.
 * It is also the maximum debt. */
#define BUCKET_CAPACITY_NS (5 * NS_PER_MS)

/*
 * Refill rates, as shares of elapsed time. The first sustains 3,000 traced calls per second. A
 * thread that makes more runs untraced, and the second rate limits its attempts to be traced again.
 */
enum { TRACED_PERCENT = 8, UNTRACED_PERCENT = 1 };

struct token_bucket {
    int64_t tokens_ns, updated_at;
};

static inline struct token_bucket token_bucket_full(void)
{
    return (struct token_bucket){BUCKET_CAPACITY_NS, monotonic_ns()};
}

static inline void token_bucket_update(struct token_bucket *bucket, int64_t now, int percent,
                                       int64_t cost_ns)
{
    int64_t grown = bucket->tokens_ns + (now - bucket->updated_at) * percent / 100;
    bucket->tokens_ns = MAX(MIN(grown, BUCKET_CAPACITY_NS) - cost_ns, -BUCKET_CAPACITY_NS);
    bucket->updated_at = now;
}

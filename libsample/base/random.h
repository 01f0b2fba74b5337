/* Seedable random numbers, for sampling clocks and shuffles. */
#pragma once

#include "hash.h"

#include <sys/random.h>
#include <unistd.h>

struct random {
    uint64_t state;
};

static inline struct random random_from_system(void)
{
    struct random random;
    if (getrandom(&random.state, sizeof random.state, GRND_NONBLOCK) != sizeof random.state)
        random.state = hash_int((uint64_t)monotonic_ns()) ^ (uint64_t)getpid();
    return random;
}

static inline uint64_t random_next(struct random *random)
{
    random->state += UINT64_C(0x9e3779b97f4a7c15);
    return hash_int(random->state);
}

/* Uniform in [0, 1). */
static inline double random_fraction(struct random *random)
{
    return (double)(random_next(random) >> 11) * 0x1p-53;
}

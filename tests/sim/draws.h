/* The distributions that a simulation draws from. */
#pragma once

#include "libsample/base/random.h"

#include <math.h>

static inline int64_t draw_between(struct random *random, int64_t min, int64_t max)
{
    return min + (int64_t)(random_fraction(random) * (double)(max - min + 1));
}

/* Log-uniform: each order of magnitude is equally likely. */
static inline int64_t draw_log_uniform(struct random *random, int64_t min, int64_t max)
{
    return llround((double)min * pow((double)max / (double)min, random_fraction(random)));
}

static inline bool draw_chance(struct random *random, double chance)
{
    return random_fraction(random) < chance;
}

/* Each component has its own random stream, so a change to one does not affect the others. */
enum random_use { FOR_PROGRAM, FOR_MACHINE, FOR_ENVIRONMENT, FOR_ENGINE, FOR_HEAP };

static inline struct random random_for(uint64_t seed, enum random_use use)
{
    return (struct random){hash_int(hash_int(seed) + use)};
}

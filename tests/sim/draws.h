/* The distributions that a simulation draws from. */
#pragma once

#include "libsample/base/random.h"

#include <math.h>

static inline int64_t draw_between(struct random *random, int64_t least, int64_t most)
{
    return least + (int64_t)(random_fraction(random) * (double)(most - least + 1));
}

/* Each order of magnitude is as likely as the next. */
static inline int64_t draw_magnitude(struct random *random, int64_t least, int64_t most)
{
    return llround((double)least * pow((double)most / (double)least, random_fraction(random)));
}

static inline bool draw_chance(struct random *random, double chance)
{
    return random_fraction(random) < chance;
}

/* Each part of a simulation has a stream of its own, so that changing one leaves the others. */
enum random_use { FOR_PROGRAM, FOR_MACHINE, FOR_SURROUNDINGS, FOR_ENGINE, FOR_HEAP };

static inline struct random random_for(uint64_t seed, enum random_use use)
{
    return (struct random){hash_int(hash_int(seed) + use)};
}

/*
 * Random numbers for sampler.c, in fixed point: floating point would raise the program's exception
 * flags. A downsampled site draws for every block, so drawing is inline and has no division.
 */
#pragma once

#include "preload.h"

enum { FRACTION_BITS = 24, LOGARITHM_BITS = 7 };

/* ln(m) for m from 1 to 2 in equal steps. Linear interpolation is accurate to 1e-5. */
static uint32_t logarithms[(1 << LOGARITHM_BITS) + 1];
static THREAD_LOCAL uint64_t random_state;

/* ln((i + 1) / i) is 2 / (2i + 1), to within 4e-8 from i = 128 on. */
static inline void random_start(void)
{
    enum { STEPS = 1 << LOGARITHM_BITS, GUARD_BITS = 16 };
    uint64_t sum = 0;
    for (uint64_t i = STEPS; i < 2 * STEPS; i++) {
        sum += (UINT64_C(2) << (FRACTION_BITS + GUARD_BITS)) / (2 * i + 1);
        logarithms[i + 1 - STEPS] = (uint32_t)(sum >> GUARD_BITS);
    }
}

/* A Weyl sequence, mixed by folding a product's halves. */
static inline uint64_t draw_bits(void)
{
    random_state += UINT64_C(0x9e3779b97f4a7c15);
    unsigned __int128 product =
        (unsigned __int128)random_state * (random_state ^ UINT64_C(0xbf58476d1ce4e5b9));
    return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

/* -ln(u), where u is the upper 40 bits as a fraction. With u = m / 2^n, that is n ln(2) - ln(m). */
static inline uint64_t exponential_of(uint64_t bits)
{
    bits = (bits | UINT64_C(1) << 23) >> 23 << 23;
    int n = __builtin_clzll(bits) + 1;
    uint64_t fraction = bits << n, between = fraction << LOGARITHM_BITS >> 32;
    const uint32_t *below = &logarithms[fraction >> (64 - LOGARITHM_BITS)];
    return (uint64_t)n * logarithms[1 << LOGARITHM_BITS] - below[0] -
           ((below[1] - below[0]) * between >> 32);
}

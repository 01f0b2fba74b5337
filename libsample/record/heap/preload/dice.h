/*
 * Random numbers for sampling, in fixed point: floating point would raise the program's exception
 * flags. A thinned site draws for every block, so this is inline and divides nothing.
 */
#pragma once

#include "guest.h"

enum { FRACTION_BITS = 24, LOGARITHM_BITS = 7 };

/* ln(m) for m from 1 to 2 in equal steps. Lines between these are off by less than 1e-5. */
extern HIDDEN uint32_t logarithms[(1 << LOGARITHM_BITS) + 1];
extern HIDDEN THREAD_LOCAL uint64_t dice;

void dice_start(void);

/* A Weyl sequence, mixed by folding a product's halves. */
static inline uint64_t draw_bits(void)
{
    dice += UINT64_C(0x9e3779b97f4a7c15);
    unsigned __int128 product = (unsigned __int128)dice * (dice ^ UINT64_C(0xbf58476d1ce4e5b9));
    return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

/* -ln(u) for the fraction u that the upper 40 bits make. With u = m / 2^n it is n ln(2) - ln(m). */
static inline uint64_t exponential_of(uint64_t bits)
{
    bits = (bits | UINT64_C(1) << 23) >> 23 << 23;
    int n = __builtin_clzll(bits) + 1;
    uint64_t fraction = bits << n, between = fraction << LOGARITHM_BITS >> 32;
    const uint32_t *below = &logarithms[fraction >> (64 - LOGARITHM_BITS)];
    return (uint64_t)n * logarithms[1 << LOGARITHM_BITS] - below[0] -
           ((below[1] - below[0]) * between >> 32);
}

/*
 * Bounds the cost of sampling.
 *
 * A program that does not touch its blocks can allocate faster than samples can be taken: a loop of
 * malloc(1 MiB) and free takes 30 ns a turn, and each block is sampled. So while samples cost too
 * much, a hot site sends only one in 2^thinning of them, chosen at random, and each weighs that
 * much more. A site is a calling instruction and a size's power of two, so other sites keep their
 * precision. The thinning depends only on earlier blocks, so the estimates stay unbiased.
 *
 * Scratch blocks, which are freed within a few samples, are thinned soon: they hardly add to what
 * is in use. Thinning any others blurs the peak, so that begins only after a real loss of time.
 *
 * Threads share all state, without locks. A lost update only shifts the moment of a change.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

static inline uint64_t site_of(const void *caller, size_t size)
{
    return (uintptr_t)caller << 6 | (uint64_t)__builtin_clzll(size | 1);
}

uint32_t thinning_of(uint64_t site);
/* For each sample that was sent. */
void thinning_charge(uint64_t site, const void *block, uint64_t cost_ns);

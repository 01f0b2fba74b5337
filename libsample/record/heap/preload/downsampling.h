/*
 * Bounds the cost of sampling.
 *
 * A program that never touches its blocks can allocate faster than samples can be taken: a loop of
 * malloc(1 MiB) and free takes 30 ns per iteration, and every block is sampled. While sampling
 * costs too much, a hot site sends a random one in 2^downsampling of its samples, weighted
 * accordingly. A site is a call instruction plus the size's power of two, so other sites keep their
 * precision. The factor depends only on earlier blocks, so the estimates stay unbiased.
 *
 * Short-lived blocks hardly add to the memory in use, so they are downsampled early. Downsampling
 * other blocks blurs the peak, so it begins only after a substantial slowdown. One site, such as a
 * malloc wrapper, can allocate both kinds. Short-lived blocks keep reusing the same addresses, so a
 * site whose skipped blocks move to new addresses returns to full sampling immediately.
 *
 * Threads share all state without locks. A lost update only shifts the time of an adjustment.
 */
#pragma once

#include "connection.h"

enum { SITE_BITS = 8, WAYS = 4, SITE_COUNT = (1 << SITE_BITS) + WAYS };
/* A site with no sample for this long is reset. A downsampled site has hundreds in that time. */
enum { IDLE_NS = 20000000 };

struct site {
    uint64_t key;
    uint64_t active_at; /* by the recorder's clock, which is cheaper to read than the vDSO */
    uint32_t downsampling, samples;
    uint32_t moves; /* skipped blocks at new addresses, minus those at recent ones */
    uint64_t window_began_at, charged_before_window;
    const void *watched;
    bool has_survivor;
};

extern HIDDEN volatile struct site sites[SITE_COUNT];

static inline uint64_t site_of(const void *caller, size_t size)
{
    return (uintptr_t)caller << 6 | (uint64_t)__builtin_clzll(size | 1);
}

static inline bool is_active(const volatile struct site *site)
{
    return load_relaxed(&control->read_at) - site->active_at < IDLE_NS;
}

static inline volatile struct site *ways_of(uint64_t key)
{
    return &sites[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SITE_BITS)];
}

static inline volatile struct site *find_site(uint64_t key)
{
    for (volatile struct site *ways = ways_of(key), *site = ways; site < ways + WAYS; site++)
        if (site->key == key && is_active(site))
            return site;
    return NULL;
}

/* Call for each block that would have been sampled without downsampling. */
void downsampling_note_skipped(volatile struct site *site, const void *block);
/* Call for each sample that was sent. */
void downsampling_charge(uint64_t key, const void *block, uint64_t cost_ns);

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
 * One site can serve both kinds, as a wrapper of malloc does. Scratch blocks keep coming back to
 * the same addresses, so a site whose skipped blocks move on to new ones loses its thinning at
 * once.
 *
 * Threads share all state, without locks. A lost update only shifts the moment of a change.
 */
#pragma once

#include "connection.h"

enum { SITE_BITS = 8, WAYS = 4, SITE_COUNT = (1 << SITE_BITS) + WAYS };
/* A site that has had no sample for so long starts afresh. A thinned one has hundreds. */
enum { IDLE_NS = 20000000 };

struct site {
    uint64_t key;
    uint64_t active_at; /* by the recorder's clock, which is cheaper to read than our own */
    uint32_t thinning, samples;
    uint32_t moves; /* skipped blocks at new addresses, less those at known ones */
    uint64_t stage_began_at, spent_before_stage;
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

/* For each block that would have been sampled without thinning. */
void thinning_note_skipped(volatile struct site *site, const void *block);
/* For each sample that was sent. */
void thinning_charge(uint64_t key, const void *block, uint64_t cost_ns);

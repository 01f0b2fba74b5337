#include "downsampling.h"

#include "clock.h"
#include "sampled_set.h"

enum {
    /* Sampling may take a quarter of the elapsed time, including the recorder's share. */
    TIME_PER_COST = 4,
    /* A site is re-evaluated after each window of samples, long enough to measure their cost. */
    WINDOW_SAMPLES = 64,
    /* Blocks are short-lived if every watched one in a window is freed within this many samples. */
    WATCHED_SAMPLES = 16,
    /* The excess before short-lived blocks are downsampled: 250 samples, so bursts stay exact. */
    SHORT_LIVED_EXCESS_NS = 4000000,
    /* The excess before any other blocks are downsampled: a quarter of a second of cost. */
    LONG_LIVED_EXCESS_NS = 1000000000,
    /* A growing site's skipped blocks lie about 128 KiB apart, so most start a new granule. */
    GRANULE_BITS = 15,
    RECENT_GRANULES = 64,
    /* This many new granules indicate growth. The peak misses at most about 1 MiB, or 8 blocks. */
    MAX_MOVES = 8,
};

volatile struct site sites[SITE_COUNT];
static volatile uint64_t total_charged; /* TIME_PER_COST times the cost of all samples so far */
static volatile uint64_t drained_at;    /* a leaky bucket: the excess is the time until then */

static THREAD_LOCAL uint32_t recent_granules[RECENT_GRANULES];

static void begin_window(volatile struct site *site, uint64_t now)
{
    site->samples = site->moves = 0;
    site->window_began_at = now;
    site->charged_before_window = total_charged;
    site->has_survivor = false;
}

/* Returns NULL if active sites occupy all ways of the key's set. */
static volatile struct site *add_site(uint64_t key, uint64_t now)
{
    for (volatile struct site *ways = ways_of(key), *site = ways; site < ways + WAYS; site++) {
        if (is_active(site))
            continue;
        site->downsampling = 0;
        site->watched = NULL;
        site->key = key;
        begin_window(site, now);
        return site;
    }
    return NULL;
}

static void end_window(volatile struct site *site, uint64_t now, uint64_t excess)
{
    uint64_t charged = total_charged - site->charged_before_window,
             elapsed = now - site->window_began_at;
    uint32_t downsampling = site->downsampling;
    bool may_downsample =
        excess > (site->has_survivor ? LONG_LIVED_EXCESS_NS : SHORT_LIVED_EXCESS_NS);
    /* One step down doubles the cost, so a margin of four prevents oscillation. */
    if (4 * charged < elapsed && downsampling)
        downsampling--;
    for (; may_downsample && charged > elapsed && downsampling < MAX_DOWNSAMPLING; charged /= 2)
        downsampling++;
    site->downsampling = downsampling;
    begin_window(site, now);
}

void downsampling_note_skipped(volatile struct site *site, const void *block)
{
    uint32_t granule = (uint32_t)((uintptr_t)block >> GRANULE_BITS), moves = site->moves,
             *recent = &recent_granules[granule * 0x9e3779b9u / (UINT32_MAX / RECENT_GRANULES + 1)];
    if (*recent == granule) {
        if (moves)
            site->moves = moves - 1;
        return;
    }
    *recent = granule;
    site->moves = (moves + 1) % MAX_MOVES;
    if (moves + 1 < MAX_MOVES)
        return;
    uint64_t now = clock_now();
    if (drained_at < now + LONG_LIVED_EXCESS_NS) {
        site->downsampling = 0;
        begin_window(site, now);
    }
}

void downsampling_charge(uint64_t key, const void *block, uint64_t cost_ns)
{
    uint64_t now = clock_now(), due = drained_at,
             excess = (due > now ? due - now : 0) + TIME_PER_COST * cost_ns;
    drained_at = now + excess;
    total_charged += TIME_PER_COST * cost_ns;
    volatile struct site *site = find_site(key);
    if (!site && !(site = add_site(key, now)))
        return;
    site->active_at = load_relaxed(&control->read_at);
    /* The address has been reused, so the watched block was freed. */
    if (site->watched == block)
        site->watched = NULL;
    if (++site->samples % WATCHED_SAMPLES == 0) {
        const void *watched = site->watched;
        site->has_survivor |= watched && sampled_contains(watched);
        site->watched = block;
    }
    if (site->samples >= WINDOW_SAMPLES)
        end_window(site, now, excess);
}

#include "thinning.h"

#include "clock.h"
#include "sampled.h"

enum {
    /* Samples may cost a quarter of the time, the recorder's part included. */
    TIME_PER_COST = 4,
    /* A site's thinning is judged anew after so many samples: enough to measure their cost. */
    STAGE_SAMPLES = 64,
    /* Blocks are scratch if, throughout a stage, each that is watched is freed within so many. */
    WATCHED_SAMPLES = 16,
    /* The debt before scratch is thinned: 250 samples, so that a short burst stays exact. */
    SCRATCH_DEBT_NS = 4000000,
    /* And before anything else is: a quarter of a second of cost. */
    ANY_DEBT_NS = 1000000000,
    /* A growing site's skipped blocks lie about 128 KiB apart, so most begin a new granule. */
    GRANULE_BITS = 15,
    KNOWN_GRANULES = 64,
    /* So many moves are a trend, and cost the peak at most about a MiB, or as many blocks. */
    MOST_MOVES = 8,
};

volatile struct site sites[SITE_COUNT];
static volatile uint64_t spent;   /* the time that all samples so far are entitled to */
static volatile uint64_t paid_at; /* when that time will have passed; the debt is its distance */

static THREAD_LOCAL uint32_t known_granules[KNOWN_GRANULES];

static void begin_stage(volatile struct site *site, uint64_t now)
{
    site->samples = site->moves = 0;
    site->stage_began_at = now;
    site->spent_before_stage = spent;
    site->has_survivor = false;
}

/* NULL if other active sites have its places. */
static volatile struct site *add_site(uint64_t key, uint64_t now)
{
    for (volatile struct site *ways = ways_of(key), *site = ways; site < ways + WAYS; site++) {
        if (is_active(site))
            continue;
        site->thinning = 0;
        site->watched = NULL;
        site->key = key;
        begin_stage(site, now);
        return site;
    }
    return NULL;
}

static void end_stage(volatile struct site *site, uint64_t now, uint64_t debt)
{
    uint64_t needed = spent - site->spent_before_stage, elapsed = now - site->stage_began_at;
    uint32_t thinning = site->thinning;
    bool may_thin = debt > (site->has_survivor ? ANY_DEBT_NS : SCRATCH_DEBT_NS);
    /* One step down doubles the cost, so a margin of four keeps it from swinging. */
    if (4 * needed < elapsed && thinning)
        thinning--;
    for (; may_thin && needed > elapsed && thinning < MAX_THINNING; needed /= 2)
        thinning++;
    site->thinning = thinning;
    begin_stage(site, now);
}

void thinning_note_skipped(volatile struct site *site, const void *block)
{
    uint32_t granule = (uint32_t)((uintptr_t)block >> GRANULE_BITS), moves = site->moves,
             *known = &known_granules[granule * 0x9e3779b9u / (UINT32_MAX / KNOWN_GRANULES + 1)];
    if (*known == granule) {
        if (moves)
            site->moves = moves - 1;
        return;
    }
    *known = granule;
    site->moves = (moves + 1) % MOST_MOVES;
    if (moves + 1 < MOST_MOVES)
        return;
    uint64_t now = clock_now();
    if (paid_at < now + ANY_DEBT_NS) {
        site->thinning = 0;
        begin_stage(site, now);
    }
}

void thinning_charge(uint64_t key, const void *block, uint64_t cost_ns)
{
    uint64_t now = clock_now(), due = paid_at,
             debt = (due > now ? due - now : 0) + TIME_PER_COST * cost_ns;
    paid_at = now + debt;
    spent += TIME_PER_COST * cost_ns;
    volatile struct site *site = find_site(key);
    if (!site && !(site = add_site(key, now)))
        return;
    site->active_at = load_relaxed(&control->read_at);
    /* Its address is in use again, so it was freed. */
    if (site->watched == block)
        site->watched = NULL;
    if (++site->samples % WATCHED_SAMPLES == 0) {
        const void *watched = site->watched;
        site->has_survivor |= watched && sampled_contains(watched);
        site->watched = block;
    }
    if (site->samples >= STAGE_SAMPLES)
        end_stage(site, now, debt);
}

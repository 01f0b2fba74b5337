#include "sampler.h"

#include "clock.h"
#include "connection.h"
#include "dice.h"
#include "identity.h"
#include "start.h"
#include "thinning.h"

enum { SAMPLES_PER_DOUBLING = 256 };

THREAD_LOCAL size_t bytes_left;
THREAD_LOCAL unsigned slow_path_count;
static THREAD_LOCAL uint64_t drawn_rate; /* of `bytes_left`; 0 until a distance has been drawn */
static THREAD_LOCAL volatile struct site *skipping_site;

static bool is_exact(void)
{
    return control->rate == 1;
}

bool sampler_start(void)
{
    dice_start();
    for (size_t i = 0; is_exact() && i < FILTER_SIZE; i++)
        store_relaxed(&sampled_filter[i], FILTER_STUCK);
    return is_exact() || sampled_start(control->most_samples);
}

void sampler_reseed(void)
{
    bytes_left = drawn_rate = 0;
}

/* Whatever a stray write has put into the count, the result is one of the valid rates. */
static uint64_t current_rate(void)
{
    if (drawn_rate == control->rate)
        return drawn_rate;
    uint64_t rate = control->first_rate;
    for (uint64_t left = load_relaxed(&rings->samples) / SAMPLES_PER_DOUBLING;
         left && rate < control->rate; left--)
        rate *= 2;
    return rate;
}

/* A block of Z bytes then has a chance of exactly 1 - exp(-Z / rate). */
static inline size_t distance_of(uint64_t bits)
{
    return 1 + (size_t)(exponential_of(bits) * drawn_rate >> FRACTION_BITS);
}

static size_t draw_distance(void)
{
    drawn_rate = current_rate();
    return drawn_rate == 1 ? 0 : distance_of(draw_bits());
}

uint32_t sampler_thin(size_t size, const void *caller)
{
    slow_path_count++;
    volatile struct site *site = drawn_rate ? find_site(site_of(caller, size)) : NULL;
    uint32_t thinning = site ? site->thinning : 0;
    if (!thinning)
        return 0;
    uint64_t bits = draw_bits();
    if (!(bits & ((UINT64_C(1) << thinning) - 1)))
        return thinning;
    bytes_left = distance_of(bits);
    skipping_site = site;
    return THINNED_OUT;
}

void *sampler_skip(void *block)
{
    thinning_note_skipped(skipping_site, block);
    return block;
}

static void decide(struct turn *turn, size_t size)
{
    if (!drawn_rate) {
        dice = mix_bits(clock_now() + ((uint64_t)identity_tid() << 40));
        size_t first = draw_distance();
        if (size < first) {
            turn->bytes_left = first - size;
            return;
        }
    }
    turn->sample.rate = drawn_rate;
    turn->bytes_left = draw_distance();
}

/* Until sampler_leave() nothing is counted, as one function of an allocator may call another. */
void sampler_enter(struct turn *turn, size_t size, const void *caller, uint32_t thinning)
{
    ensure_started();
    *turn = (struct turn){{0, thinning}, site_of(caller, size), stage < ON ? 0 : SIZE_MAX};
    if (stage == ON && recorder_is_there())
        decide(turn, counted_size(size));
    bytes_left = SIZE_MAX;
}

static void take_sample(const struct turn *turn, const void *block, size_t size)
{
    uint64_t rate = turn->sample.rate;
    if (!is_exact() && !sampled_add(block)) {
        count_dropped();
        return;
    }
    uint64_t cost = send_allocation(block, is_exact() ? size : counted_size(size), turn->sample);
    if (rate < control->rate)
        __atomic_add_fetch(&rings->samples, 1, __ATOMIC_RELAXED);
    /* While the rate still doubles, small blocks get more samples on purpose, and few in all. */
    if (control->may_thin && (rate == control->rate || size >= control->rate / 8))
        thinning_charge(turn->site, block, cost);
}

void *sampler_leave(const struct turn *turn, void *block, size_t size)
{
    if (block && turn->sample.rate)
        take_sample(turn, block, size);
    bytes_left = turn->bytes_left;
    return block;
}

static bool forget(const void *block)
{
    return block && stage == ON && (is_exact() || sampled_remove(block));
}

void sampler_free(const void *block)
{
    if (forget(block))
        send_free(block, 0);
}

uint64_t sampler_before_resize(const void *block)
{
    return forget(block) ? clock_now() : 0;
}

void sampler_after_resize(const void *block, uint64_t date, bool is_freed)
{
    if (date && is_freed)
        send_free(block, date);
    else if (date && !is_exact() && !sampled_add(block))
        count_dropped();
}

#include "sampler.h"

#include "clock.h"
#include "connection.h"
#include "downsampling.h"
#include "identity.h"
#include "random.h"

/* The rate starts low and doubles, so that a program that allocates little still gets samples. */
enum { SAMPLES_PER_DOUBLING = 256 };

enum sampler_state sampler_state;
THREAD_LOCAL size_t bytes_left;
THREAD_LOCAL unsigned slow_path_count;
static THREAD_LOCAL uint64_t drawn_rate; /* used for `bytes_left`; 0 before the first draw */
static THREAD_LOCAL volatile struct site *skipping_site;

static bool is_exact(void)
{
    return control->rate == 1;
}

bool sampler_start(void)
{
    random_start();
    for (size_t i = 0; is_exact() && i < FILTER_SIZE; i++)
        store_relaxed(&sampled_filter[i], FILTER_SATURATED);
    return is_exact() || sampled_start(control->max_samples);
}

void sampler_reseed(void)
{
    bytes_left = drawn_rate = 0;
}

/* The result is a valid rate even if a stray write has corrupted the sample count. */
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

/* A block of Z bytes is then sampled with probability exactly 1 - exp(-Z / rate). */
static inline size_t distance_of(uint64_t bits)
{
    return 1 + (size_t)(exponential_of(bits) * drawn_rate >> FRACTION_BITS);
}

static size_t draw_distance(void)
{
    drawn_rate = current_rate();
    return drawn_rate == 1 ? 0 : distance_of(draw_bits());
}

uint32_t sampler_downsample(size_t size, const void *caller)
{
    slow_path_count++;
    volatile struct site *site = drawn_rate ? find_site(site_of(caller, size)) : NULL;
    uint32_t downsampling = site ? site->downsampling : 0;
    if (!downsampling)
        return 0;
    uint64_t bits = draw_bits();
    if (!(bits & ((UINT64_C(1) << downsampling) - 1)))
        return downsampling;
    bytes_left = distance_of(bits);
    skipping_site = site;
    return SKIP_SAMPLE;
}

void *sampler_skip(void *block)
{
    downsampling_note_skipped(skipping_site, block);
    return block;
}

static void decide(struct sampler_call *call, size_t size)
{
    if (!drawn_rate) {
        random_state = mix_bits(clock_now() + ((uint64_t)identity_tid() << 40));
        size_t first = draw_distance();
        if (size < first) {
            call->bytes_left = first - size;
            return;
        }
    }
    call->sample.rate = drawn_rate;
    call->bytes_left = draw_distance();
}

/* Counting is suspended until sampler_leave(), since one allocator function may call another. */
void sampler_enter(struct sampler_call *call, size_t size, const void *caller,
                   uint32_t downsampling)
{
    size_t countdown = sampler_state == PENDING ? 0 : SIZE_MAX;
    *call = (struct sampler_call){{0, downsampling}, site_of(caller, size), countdown};
    if (sampler_state == ON && recorder_is_alive())
        decide(call, counted_size(size));
    bytes_left = SIZE_MAX;
}

static void take_sample(const struct sampler_call *call, const void *block, size_t size)
{
    uint64_t rate = call->sample.rate;
    if (!is_exact() && !sampled_add(block)) {
        count_dropped();
        return;
    }
    uint64_t cost = send_allocation(block, is_exact() ? size : counted_size(size), call->sample);
    if (rate < control->rate)
        __atomic_add_fetch(&rings->samples, 1, __ATOMIC_RELAXED);
    /* While the rate is still doubling, small blocks are oversampled on purpose: not charged. */
    if (control->may_downsample && (rate == control->rate || size >= control->rate / 8))
        downsampling_charge(call->site, block, cost);
}

void *sampler_leave(const struct sampler_call *call, void *block, size_t size)
{
    if (block && call->sample.rate)
        take_sample(call, block, size);
    bytes_left = call->bytes_left;
    return block;
}

static bool remove_sample(const void *block)
{
    return block && sampler_state == ON && (is_exact() || sampled_remove(block));
}

void sampler_free(const void *block)
{
    if (remove_sample(block))
        send_free(block, 0);
}

uint64_t sampler_before_resize(const void *block)
{
    return remove_sample(block) ? clock_now() : 0;
}

void sampler_after_resize(const void *block, uint64_t freed_at, bool is_freed)
{
    if (freed_at && is_freed)
        send_free(block, freed_at);
    else if (freed_at && !is_exact() && !sampled_add(block))
        count_dropped();
}

/*
 * Which blocks the preloaded library samples. Its sources are included, because linking the library
 * would replace malloc. The clock is simulated, so every run draws the same random numbers.
 */
#include "support.h"

/* The toolkit has a function with the same name. */
#define bytes_of product_of

/* NOLINTBEGIN(bugprone-suspicious-include) */
#include "libsample/record/heap/preload/downsampling.c"
#include "libsample/record/heap/preload/sampled_set.c"
#include "libsample/record/heap/preload/sampler.c"
/* NOLINTEND(bugprone-suspicious-include) */

#include <math.h>

enum {
    DEFAULT_RATE = 128 << 10,
    MIB = 1 << 20,
    COST_NS = 4000,
    SITE = 0x1000,
    OTHER_SITE = 0x2000
};

static struct heap_control settings = {.recorder.__data.__lock = 1, .max_samples = 100000};
const struct heap_control *control = &settings;
struct heap_rings *rings;

static uint64_t now_ns = NS_PER_S;
static struct {
    size_t allocations, frees, dropped, bytes;
    uint64_t freed_at;
    struct sample last;
    double objects; /* the estimate, as specs/heap.md defines it */
} sent;

uint64_t clock_now(void)
{
    return now_ns;
}

uint32_t identity_tid(void)
{
    return 1;
}

void count_dropped(void)
{
    sent.dropped++;
}

void send_free(const void *block, uint64_t time)
{
    (void)block;
    sent.frees++;
    sent.freed_at = time;
}

uint64_t send_allocation(const void *block, size_t bytes, struct sample sample)
{
    (void)block;
    sent.allocations++;
    sent.bytes = bytes;
    sent.last = sample;
    sent.objects +=
        ldexp(1, (int)sample.downsampling) / -expm1(-(double)bytes / (double)sample.rate);
    now_ns += COST_NS;
    return COST_NS;
}

static void start_sampler(uint64_t first_rate, uint64_t rate)
{
    settings.first_rate = first_rate;
    settings.rate = rate;
    settings.may_downsample = first_rate != rate;
    settings.read_at = now_ns;
    rings = mmap(NULL, sizeof *rings, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    cr_assert(sampler_start());
    sampler_state = ON;
}

/* Follows malloc.c, with `address` as the allocator's result. */
static void allocate_at(uintptr_t site, uintptr_t address, size_t size)
{
    if (count_unsampled(size))
        return;
    uint32_t downsampling = sampler_downsample(size, (void *)site);
    if (downsampling == SKIP_SAMPLE) {
        sampler_skip((void *)address);
        return;
    }
    struct sampler_call call;
    sampler_enter(&call, size, (void *)site, downsampling);
    sampler_leave(&call, (void *)address, size);
}

static void free_at(uintptr_t address)
{
    if (may_be_sampled((void *)address))
        sampler_free((void *)address);
}

static void churn(int rounds, size_t size, uint64_t pause_ns)
{
    for (int i = 0; i < rounds; i++, now_ns += pause_ns) {
        allocate_at(SITE, MIB, size);
        free_at(MIB);
    }
}

static void leak(uintptr_t site, uintptr_t count)
{
    static uintptr_t address = UINT64_C(1) << 32;
    while (count--)
        allocate_at(site, address += 8 * MIB + 16, 8 * MIB);
}

/* Starts at the default rate, which is reached after 2,048 samples. */
static void start_default_sampler(void)
{
    start_sampler(512, DEFAULT_RATE);
    rings->samples = 2048;
}

Test(heap_sampler, the_logarithm_matches_libm_to_four_places)
{
    struct random random = {1};
    random_start();
    for (int i = 0; i < 4000; i++) {
        uint64_t bits = random_next(&random) >> i % 44;
        double fraction = ldexp((double)(bits >> 23 | 1), -41);
        cr_assert_float_eq(ldexp((double)exponential_of(bits), -FRACTION_BITS), -log(fraction),
                           1e-4);
    }
}

Test(heap_sampler, a_block_is_sampled_with_the_documented_probability)
{
    enum { ROUNDS = 40000, RATE = 8 };
    start_sampler(RATE, RATE);
    static const size_t sizes[] = {0, 1, 3, 8, 30};
    for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
        size_t size = sizes[i / 2];
        double probability = -expm1(-(double)MAX(size, (size_t)1) / RATE);
        sent.allocations = 0;
        /* In odd cases, every block is the first of its thread. */
        for (int round = 0; round < ROUNDS; round++) {
            if (i % 2)
                sampler_reseed();
            churn(1, size, 1);
        }
        cr_assert_float_eq((double)sent.allocations, ROUNDS * probability,
                           4 * sqrt(ROUNDS * probability * (1 - probability)), "case %zu", i);
        cr_assert_eq(sent.bytes, MAX(size, (size_t)1));
    }
}

Test(heap_sampler, the_rate_doubles_every_256_samples_up_to_its_limit)
{
    start_sampler(512, DEFAULT_RATE);
    for (uint64_t rate = 512; rate <= 4 * DEFAULT_RATE; rate *= 2) {
        churn(2, 8 * MIB, NS_PER_MS);
        cr_assert_eq(sent.last.rate, MIN(rate, (uint64_t)DEFAULT_RATE));
        churn(254, 8 * MIB, NS_PER_MS);
        cr_assert(sent.last.rate == MIN(rate, (uint64_t)DEFAULT_RATE) && !sent.last.downsampling);
    }
}

Test(heap_sampler, each_sampled_block_is_freed_once_and_no_other_is)
{
    enum { BLOCKS = 30000, SAME_FILTER_BYTE = 16 * FILTER_SIZE };
    start_sampler(2, 2);
    for (uintptr_t i = 1; i <= BLOCKS; i++)
        allocate_at(SITE, 32 * i, 1000);
    for (uintptr_t i = 0; i < 256; i++)
        allocate_at(SITE, 16 + i * SAME_FILTER_BYTE, 1000);
    allocate_at(SITE, 0, 1000);
    free_at(32 + SAME_FILTER_BYTE);
    cr_assert(sent.allocations == BLOCKS + 256 && !sent.frees && !sent.dropped);
    for (int round = 0; round < 2; round++) {
        for (uintptr_t i = 0; i <= BLOCKS; i++)
            free_at(32 * i);
        for (uintptr_t i = 0; i < 256; i++)
            free_at(16 + i * SAME_FILTER_BYTE);
        cr_assert(sent.frees == sent.allocations && !may_be_sampled((void *)32));
    }
}

Test(heap_sampler, a_block_is_counted_as_dropped_when_the_set_is_full)
{
    settings.max_samples = 1;
    start_sampler(2, 2);
    leak(SITE, 10000);
    cr_assert(sent.dropped && sent.allocations > 4096 && sent.allocations + sent.dropped == 10000);
}

Test(heap_sampler, a_resize_frees_as_of_its_start_and_only_if_it_succeeds)
{
    void *block = (void *)MIB;
    start_sampler(2, 2);
    cr_assert_eq(sampler_before_resize(block), 0);
    sampler_after_resize(block, 0, false);
    sampler_after_resize(block, 0, true);
    cr_assert(!sampled_contains(block) && !sent.frees);
    allocate_at(SITE, MIB, 1000);
    sampler_after_resize(block, sampler_before_resize(block), false);
    cr_assert(sampled_contains(block) && !sent.frees);
    uint64_t freed_at = sampler_before_resize(block);
    now_ns += 5;
    sampler_after_resize(block, freed_at, true);
    cr_assert(!sampled_contains(block) && sent.frees == 1 && sent.freed_at == now_ns - 5);
}

Test(heap_sampler, short_lived_blocks_are_downsampled_without_bias_and_only_at_their_site)
{
    enum { ROUNDS = 400000 };
    start_default_sampler();
    churn(250, 8 * MIB, 100);
    cr_assert_eq(sent.allocations, 250);
    churn(ROUNDS - 250, 8 * MIB, 100);
    /* 40 ms allow 2,500 to 3,300 samples, whose estimate has a standard error of 3%. */
    cr_assert(sent.last.downsampling && sent.allocations > 600 && sent.allocations < 5000, "%zu",
              sent.allocations);
    cr_assert_float_eq(sent.objects, ROUNDS, ROUNDS / 8.0);

    size_t before = sent.allocations;
    leak(OTHER_SITE, 20);
    churn(20, 64 * MIB, 100);
    cr_assert_eq(sent.allocations, before + 40);
}

Test(heap_sampler, downsampling_ends_when_a_site_slows_down_idles_or_grows)
{
    enum { SLOWS_DOWN, IDLES, GROWS };
    start_default_sampler();
    for (int change = SLOWS_DOWN; change <= GROWS; change++) {
        churn(5000, 8 * MIB, 1000);
        cr_assert_gt(sent.last.downsampling, 0);
        if (change == SLOWS_DOWN)
            churn(40000, 8 * MIB, NS_PER_MS);
        else if (change == IDLES)
            settings.read_at += IDLE_NS;
        else
            leak(SITE, 12);
        size_t before = sent.allocations;
        churn(20, 8 * MIB, 1000);
        cr_assert_eq(sent.allocations, before + 20, "change %d", change);
    }
}

Test(heap_sampler, long_lived_blocks_are_downsampled_only_after_about_60000_samples)
{
    settings.max_samples = 400000;
    start_default_sampler();
    leak(SITE, 60000);
    cr_assert_eq(sent.allocations, 60000);
    leak(SITE, 60000);
    cr_assert(sent.allocations < 100000 && !sent.dropped, "%zu", sent.allocations);
}

Test(heap_sampler, nothing_is_downsampled_at_a_fixed_rate_or_sent_after_the_recorder_exits)
{
    start_sampler(DEFAULT_RATE, DEFAULT_RATE);
    churn(5000, 8 * MIB, 1);
    settings.recorder.__data.__lock = FUTEX_OWNER_DIED;
    churn(10, 8 * MIB, 1);
    cr_assert_eq(sent.allocations, 5000);
}

#include "peak.h"

#include <math.h>

enum { FEWEST_SIFTED = 1024 };

static void rise(struct heap_peak *peak, int half)
{
    peak->greatest[half].own = peak->totals[half];
    peak->greatest[half].other = peak->totals[!half];
    peak->greatest[half].step = peak->step;
}

/* Each half is what sampling at twice the distance would give, and a sample is in one or both. */
static void weigh(struct random *random, struct heap_block *block, double bytes, double rate)
{
    double chance = -expm1(-bytes / rate), in_half = -expm1(-bytes / (2 * rate)),
           draw = random_fraction(random) * chance;
    block->weight = llround(bytes / chance);
    block->halves[0] = draw < in_half ? llround(bytes / in_half) : 0;
    block->halves[1] = draw >= chance - in_half ? llround(bytes / in_half) : 0;
}

void peak_add(struct heap_peak *peak, struct heap_block *block, uint64_t bytes, uint64_t rate)
{
    block->weight = block->halves[0] = block->halves[1] = (int64_t)bytes;
    if (rate > 1 && bytes)
        weigh(&peak->random, block, (double)bytes, (double)rate);
    block->born = ++peak->step;
    peak->totals[0] += block->halves[0];
    peak->totals[1] += block->halves[1];
    /* Between a half's own samples, only the other can tell that the heap still grows. */
    for (int half = 0; half < 2; half++)
        if (2 * COMPARE(peak->totals[half], peak->greatest[half].own) +
                COMPARE(peak->totals[!half], peak->greatest[half].other) >
            0)
            rise(peak, half);
}

int64_t peak_weight_of(const struct heap_peak *peak, const struct heap_block *block)
{
    int64_t sum = 0;
    for (int half = 0; half < 2; half++) {
        uint64_t step = peak->greatest[half].step;
        sum += block->born <= step && (!block->freed || step < block->freed) ? block->halves[!half]
                                                                             : 0;
    }
    return sum / 2;
}

sp_error *peak_remove(struct heap_peak *peak, struct heap_block block)
{
    block.freed = ++peak->step;
    peak->totals[0] -= block.halves[0];
    peak->totals[1] -= block.halves[1];
    if (peak->freed.count >= 2 * peak->kept + FEWEST_SIFTED) {
        peak->kept = 0;
        vec_each (old, &peak->freed)
            if (peak_weight_of(peak, old))
                peak->freed.items[peak->kept++] = *old;
        peak->freed.count = peak->kept;
    }
    return peak_weight_of(peak, &block) ? vec_push(&peak->freed, block) : NULL;
}

void peak_start_over(struct heap_peak *peak)
{
    rise(peak, 0);
    rise(peak, 1);
    peak->freed.count = peak->kept = 0;
}

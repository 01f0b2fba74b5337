#include "peak.h"

#include <math.h>

enum { FEWEST_SIFTED = 1024 };
/* Of millions of moments, hardly one is so many standard errors too high. */
#define SURE_ERRORS 5

static void rise(struct heap_peak *peak, int half)
{
    peak->greatest[half].own = peak->totals[half];
    peak->greatest[half].other = peak->totals[!half];
    peak->greatest[half].variance = peak->variance;
    peak->greatest[half].step = peak->step;
}

static void note_if_surest(struct heap_peak *peak)
{
    double least = peak->total - SURE_ERRORS * sqrt(fmax(peak->variance, 0));
    if (least >= peak->surest.least)
        peak->surest = (__typeof__(peak->surest)){least, peak->variance, peak->step};
}

static bool takes_surest(const struct heap_peak *peak)
{
    return 2 * peak->surest.least > (double)(peak->greatest[0].other + peak->greatest[1].other) &&
           8 * peak->surest.variance < peak->greatest[0].variance + peak->greatest[1].variance;
}

static bool was_in_use(const struct heap_block *block, uint64_t step)
{
    return block->born <= step && (!block->freed || step < block->freed);
}

static bool may_be_at_peak(const struct heap_peak *peak, const struct heap_block *block)
{
    return was_in_use(block, peak->greatest[0].step) || was_in_use(block, peak->greatest[1].step) ||
           was_in_use(block, peak->surest.step);
}

int64_t sample_weight(uint64_t bytes, uint64_t rate)
{
    return rate > 1 && bytes ? llround((double)bytes / -expm1(-(double)bytes / (double)rate))
                             : (int64_t)bytes;
}

/* Each half is what sampling at twice the distance would give, and a sample is in one or both. */
static void weigh(struct random *random, struct heap_block *block, double bytes, double rate)
{
    double chance = -expm1(-bytes / rate), in_half = -expm1(-bytes / (2 * rate)),
           draw = random_fraction(random) * chance;
    block->variance = bytes / chance * bytes / chance * (1 - chance);
    block->halves[0] = draw < in_half ? llround(bytes / in_half) : 0;
    block->halves[1] = draw >= chance - in_half ? llround(bytes / in_half) : 0;
}

void peak_add(struct heap_peak *peak, struct heap_block *block, uint64_t rate)
{
    block->weight = block->halves[0] = block->halves[1] = sample_weight(block->bytes, rate);
    if (rate > 1 && block->bytes)
        weigh(&peak->random, block, (double)block->bytes, (double)rate);
    block->born = ++peak->step;
    peak->totals[0] += block->halves[0];
    peak->totals[1] += block->halves[1];
    peak->total += (double)block->weight;
    peak->variance += block->variance;
    note_if_surest(peak);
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
    if (takes_surest(peak))
        return was_in_use(block, peak->surest.step) ? block->weight : 0;
    for (int half = 0; half < 2; half++)
        sum += was_in_use(block, peak->greatest[half].step) ? block->halves[!half] : 0;
    return sum / 2;
}

sp_error *peak_remove(struct heap_peak *peak, struct heap_block block)
{
    block.freed = ++peak->step;
    peak->totals[0] -= block.halves[0];
    peak->totals[1] -= block.halves[1];
    peak->total -= (double)block.weight;
    peak->variance -= block.variance;
    if (peak->freed.count >= 2 * peak->kept + FEWEST_SIFTED) {
        peak->kept = 0;
        vec_each (old, &peak->freed)
            if (may_be_at_peak(peak, old))
                peak->freed.items[peak->kept++] = *old;
        peak->freed.count = peak->kept;
    }
    return may_be_at_peak(peak, &block) ? vec_push(&peak->freed, block) : NULL;
}

void peak_start_over(struct heap_peak *peak)
{
    rise(peak, 0);
    rise(peak, 1);
    peak->surest.least = -INFINITY;
    note_if_surest(peak);
    peak->freed.count = peak->kept = 0;
}

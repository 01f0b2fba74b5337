#include "peak.h"

#include <math.h>

enum { MIN_PRUNED = 1024 }; /* amortizes the pruning of `freed` */
/* Even among millions of steps, hardly any estimate is this many standard errors too high. */
#define BOUND_STANDARD_ERRORS 5

static void set_maximum(struct heap_peak *peak, int half)
{
    peak->maximum[half].own = peak->totals[half];
    peak->maximum[half].other = peak->totals[!half];
    peak->maximum[half].variance = peak->variance;
    peak->maximum[half].step = peak->step;
}

static void update_bound(struct heap_peak *peak)
{
    double lower = peak->total - BOUND_STANDARD_ERRORS * sqrt(fmax(peak->variance, 0));
    if (lower >= peak->bound.lower)
        peak->bound = (__typeof__(peak->bound)){lower, peak->variance, peak->step};
}

/* The bound must exceed the halves' mean, with under a quarter of their mean variance. */
static bool prefers_bound(const struct heap_peak *peak)
{
    return 2 * peak->bound.lower > (double)(peak->maximum[0].other + peak->maximum[1].other) &&
           8 * peak->bound.variance < peak->maximum[0].variance + peak->maximum[1].variance;
}

static bool was_in_use(const struct heap_block *block, uint64_t step)
{
    return block->allocated <= step && (!block->freed || step < block->freed);
}

static bool may_be_at_peak(const struct heap_peak *peak, const struct heap_block *block)
{
    return was_in_use(block, peak->maximum[0].step) || was_in_use(block, peak->maximum[1].step) ||
           was_in_use(block, peak->bound.step);
}

int64_t sample_weight(uint64_t bytes, uint64_t rate)
{
    return rate > 1 && bytes ? llround((double)bytes / -expm1(-(double)bytes / (double)rate))
                             : (int64_t)bytes;
}

/* Each half is equivalent to sampling at twice the interval. A sample is in one half or both. */
static void assign_halves(struct random *random, struct heap_block *block, double bytes,
                          double rate)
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
        assign_halves(&peak->random, block, (double)block->bytes, (double)rate);
    block->allocated = ++peak->step;
    peak->totals[0] += block->halves[0];
    peak->totals[1] += block->halves[1];
    peak->total += (double)block->weight;
    peak->variance += block->variance;
    update_bound(peak);
    /* Between a half's own samples, only the other half shows that the heap is still growing. */
    for (int half = 0; half < 2; half++)
        if (2 * COMPARE(peak->totals[half], peak->maximum[half].own) +
                COMPARE(peak->totals[!half], peak->maximum[half].other) >
            0)
            set_maximum(peak, half);
}

int64_t peak_weight_of(const struct heap_peak *peak, const struct heap_block *block)
{
    int64_t sum = 0;
    if (prefers_bound(peak))
        return was_in_use(block, peak->bound.step) ? block->weight : 0;
    for (int half = 0; half < 2; half++)
        sum += was_in_use(block, peak->maximum[half].step) ? block->halves[!half] : 0;
    return sum / 2;
}

sp_error *peak_remove(struct heap_peak *peak, struct heap_block block)
{
    block.freed = ++peak->step;
    peak->totals[0] -= block.halves[0];
    peak->totals[1] -= block.halves[1];
    peak->total -= (double)block.weight;
    peak->variance -= block.variance;
    if (peak->freed.count >= 2 * peak->kept + MIN_PRUNED) {
        peak->kept = 0;
        vec_each (old, &peak->freed)
            if (may_be_at_peak(peak, old))
                peak->freed.items[peak->kept++] = *old;
        peak->freed.count = peak->kept;
    }
    return may_be_at_peak(peak, &block) ? vec_push(&peak->freed, block) : NULL;
}

void peak_reset(struct heap_peak *peak)
{
    set_maximum(peak, 0);
    set_maximum(peak, 1);
    peak->bound.lower = -INFINITY;
    update_bound(peak);
    peak->freed.count = peak->kept = 0;
}

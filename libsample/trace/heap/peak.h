/*
 * Estimates the heap's peak. The maximum of many noisy estimates is biased upwards, so samples are
 * split into two independent halves, and each half picks the step at which the other is read. A
 * step that is measured far more precisely, and is certainly higher, takes precedence.
 */
#pragma once

#include "libsample/base/random.h"
#include "libsample/trace/accounting/aggregates.h"

struct heap_block {
    struct aggregate_key key;
    uint64_t address;
    int64_t time;
    int64_t weight; /* the bytes that the sample represents */
    double variance;
    uint64_t bytes;
    uint64_t effective_rate;   /* while young and weighted as if not downsampled; else 0 */
    int64_t hidden_growth;     /* its contribution to a `struct growth_bound` */
    int64_t halves[2];         /* its weight in each half; 0 if it is not in that half */
    uint64_t allocated, freed; /* values of the peak's `step`; `freed` is 0 while in use */
};

typedef VEC(struct heap_block) heap_block_vec;

struct heap_peak {
    struct random random;
    uint64_t step;
    int64_t totals[2];
    double total, variance; /* estimated from all samples */
    struct {
        int64_t own, other;
        double variance;
        uint64_t step;
    } maximum[2];
    struct {
        double lower, variance;
        uint64_t step;
    } bound;              /* the step with the highest lower confidence bound */
    heap_block_vec freed; /* freed blocks that were in use at one of those steps */
    size_t kept;          /* the size of `freed` after it was last pruned */
};

/* The bytes that a sampled block represents: its size over its sampling probability. */
int64_t sample_weight(uint64_t bytes, uint64_t rate);
/* Sets a new block's weights, and counts it as in use. */
void peak_add(struct heap_peak *peak, struct heap_block *block, uint64_t rate);
MUST_USE sp_error *peak_remove(struct heap_peak *peak, struct heap_block block);
/* The block's contribution to the peak. */
int64_t peak_weight_of(const struct heap_peak *peak, const struct heap_block *block);
/* Makes the current heap the peak so far. */
void peak_reset(struct heap_peak *peak);

/*
 * When the heap was largest. The greatest of many noisy estimates is too high, so the samples are
 * dealt into two independent halves: each picks the moment at which the other is read. A moment
 * that is known far better, and is surely higher than what they find, is taken in their place.
 */
#pragma once

#include "libsample/base/random.h"
#include "libsample/trace/accounting/aggregates.h"

struct heap_block {
    struct aggregate_key key;
    uint64_t address;
    int64_t time;
    int64_t weight; /* the bytes that it stands for */
    double variance;
    uint64_t bytes;
    uint64_t thinned_rate; /* while it is young, and weighs as if it were not thinned; else 0 */
    int64_t unseen_growth; /* its part of a `struct growth_bound` */
    int64_t halves[2];     /* the same within each half; 0 if it is not in that */
    uint64_t born, freed;  /* in steps of the peak's count; the second is 0 while it is in use */
};

typedef VEC(struct heap_block) heap_block_vec;

/* All zeros is that of an empty heap. */
struct heap_peak {
    struct random random;
    uint64_t step;
    int64_t totals[2];
    double total, variance; /* by all samples */
    struct {
        int64_t own, other;
        double variance;
        uint64_t step;
    } greatest[2];
    struct {
        double least, variance;
        uint64_t step;
    } surest;             /* the moment at which the heap is sure to have been largest */
    heap_block_vec freed; /* since they were in use at any of those moments */
    size_t kept;          /* of those, when they were last sifted */
};

/* The bytes that a sample stands for. */
int64_t sample_weight(uint64_t bytes, uint64_t rate);
/* Gives a new block its weights. */
void peak_add(struct heap_peak *peak, struct heap_block *block, uint64_t rate);
MUST_USE sp_error *peak_remove(struct heap_peak *peak, struct heap_block block);
/* Its part of the peak. */
int64_t peak_weight_of(const struct heap_peak *peak, const struct heap_block *block);
/* The peak so far is now. */
void peak_start_over(struct heap_peak *peak);

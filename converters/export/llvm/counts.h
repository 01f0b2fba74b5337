/*
 * Estimates how often each basic block of a function ran.
 *
 * A block's samples for each instruction are a first guess, but a rough one: a cache miss makes a
 * block look hot, and a short block often has no sample at all. Real counts obey a law, though: as
 * much flows into each block as out of it. So this finds the flow that is closest to the guesses,
 * trusting longer blocks more. Closeness is relative entropy, under which a guess that is ten times
 * too high pulls only a little more than one that is twice too high.
 *
 * That is an unbalanced transport problem, and Sinkhorn's iteration solves it. Each edge's flow is
 * the product of a factor at either end, and each step refits one block's two factors.
 */
#pragma once

#include "binaries.h"

#include "libsample/binary/basic_blocks.h"

/* In samples for each instruction, which is comparable between functions. */
struct block_counts {
    VEC(double) of_block;
    double entries;
};

/* Fills an empty `counts`. The hits are all in the function. */
MUST_USE sp_error *estimate_counts(const struct basic_blocks *blocks, const struct hit *hits,
                                   size_t hit_count, struct block_counts *counts);

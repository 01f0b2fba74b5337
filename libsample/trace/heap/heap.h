/*
 * The sampled blocks that are in use, and those that were at the peak. Allocations and frees go
 * into the ledger's tallies as they come; the rest is summed anew for each profile.
 *
 * A thinned sample (record/heap/preload/thinning.h) stands for many blocks, which mostly came one
 * after another. It has its full weight in what was allocated. In what is in use it counts as if it
 * were not thinned, or each would be a spike; only if it outlives its youth does it gain the rest.
 */
#pragma once

#include "growth_bound.h"
#include "peak.h"

#include "libsample/base/keyed.h"
#include "libsample/trace/events/event.h"
#include "libsample/trace/events/label_sets.h"

struct heap_process {
    KEYED(struct heap_block) blocks; /* by address */
    uint32_t pid, thread_count;
    /* Until it starts a program of its own, it has a copy of its parent's blocks: */
    uint32_t parent; /* or 0 */
    int64_t forked_at;
    struct int_map disowned; /* the addresses of those that it has freed */
};

struct young_block {
    uint32_t pid;
    uint64_t address;
    int64_t time;
};

/* All zeros, with the pointers set, is one that is not recorded. */
struct heap {
    struct tallies *tallies;
    struct label_sets *label_sets;
    struct {
        uint32_t alloc_space, alloc_objects, inuse_space, inuse_objects, peak_space, released_space;
    } metrics;
    KEYED(struct heap_process) processes;
    struct int_map threads;  /* a live one's process */
    heap_block_vec leftover; /* of the processes that have ended */
    struct heap_peak peak;
    struct int_map sizes;
    VEC(struct young_block) young; /* thinned ones, oldest first */
    size_t first_young;            /* those before it have been dealt with */
    struct growth_bound growth;
    int64_t samples; /* since the recording began */
};

void heap_free(struct heap *heap);
/* Takes each event. `key` has the stack and the thread of an allocation. */
MUST_USE sp_error *heap_apply(struct heap *heap, const struct event *event,
                              struct aggregate_key key);
/* What is in use now, and what was at the peak, each at the time of its allocation. */
MUST_USE sp_error *heap_sum_up(const struct heap *heap, struct tallies *tallies);
/* The metric that counts an entry's objects, or else 0; and their number. */
MUST_USE sp_error *heap_count_objects(const struct heap *heap, const struct entry *entry,
                                      uint32_t *metric, int64_t *count);
/* Keeps only what is in use. */
void heap_start_over(struct heap *heap);

static inline bool is_heap_metric(const struct heap *heap, uint32_t metric)
{
    return heap->metrics.alloc_space && metric >= heap->metrics.alloc_space;
}

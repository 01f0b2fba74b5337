/*
 * The heap metrics, from sampled allocations and their frees. specs/heap.md defines them.
 *
 * Allocations and frees go into the ledger's aggregates as they arrive. The sampled blocks in use
 * are tracked by process and address, across fork, exec and exit, and are summed for each profile.
 * peak.h estimates when the heap was largest, and which blocks were in use then.
 *
 * A downsampled allocation represents many blocks, mostly allocated one after another. It has its
 * full weight in the allocation metrics. In the in-use metrics that would be a spike, so it gains
 * the full weight only once it proves long-lived. growth_bound.h bounds what this can hide.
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
    int64_t in_use; /* the sum of their weights */
    /* Until exec, a forked process has a copy of its parent's blocks: */
    uint32_t parent; /* or 0 */
    int64_t forked_at;
    struct int_map freed_copies; /* the addresses of the inherited blocks that it has freed */
};

struct young_block {
    uint32_t pid;
    uint64_t address;
    int64_t time;
};

/* The heap is not recorded while `metrics` is all zeros. */
struct heap {
    struct aggregates *aggregates;
    struct label_sets *label_sets;
    struct {
        uint32_t alloc_space, alloc_objects, inuse_space, inuse_objects, peak_space, released_space;
    } metrics;
    KEYED(struct heap_process) processes;
    struct int_map threads;  /* the pid of each live thread */
    heap_block_vec leftover; /* blocks still in use when their process exited */
    struct heap_peak peak;
    struct int_map sizes;
    VEC(struct young_block) young; /* downsampled blocks, oldest first */
    size_t first_young;            /* earlier entries have been processed */
    struct growth_bound growth;
    int64_t samples; /* since the recording began */
};

void heap_free(struct heap *heap);
/* Call for each event. For an allocation, `key` contains the stack and the thread. */
MUST_USE sp_error *heap_apply(struct heap *heap, const struct event *event,
                              struct aggregate_key key);
/* Adds the blocks in use now and at the peak, each at the time of its allocation. */
MUST_USE sp_error *heap_aggregate(const struct heap *heap, struct aggregates *aggregates);
/* Returns an entry's number of objects and sets their *metric; both are 0 if it has none. */
int64_t heap_count_objects(const struct heap *heap, const struct entry *entry, uint32_t *metric);
/* Starts a new profile, keeping only the blocks in use. */
void heap_reset(struct heap *heap);

static inline bool is_heap_metric(const struct heap *heap, uint32_t metric)
{
    return heap->metrics.alloc_space && metric >= heap->metrics.alloc_space;
}

#include "heap.h"

#include "libsample/profile/conventions.h"

#include <math.h>

/* Each distinct size makes its own aggregate, so further sizes are rounded to three digits. */
enum { MAX_EXACT_SIZES = 4096, ROUNDED_BELOW = 1000 };
/* Longer than a typical preemption, which would make any block seem long-lived. */
#define LONG_LIVED_NS (100 * NS_PER_MS)
#define MAX_BLOCK_SIZE (UINT64_C(1) << 48) /* a whole address space; keeps weights in range */

void heap_free(struct heap *heap)
{
    vec_each (process, &heap->processes) {
        keyed_free(&process->blocks);
        int_map_free(&process->freed_copies);
    }
    keyed_free(&heap->processes);
    int_map_free(&heap->threads);
    vec_free(&heap->leftover);
    vec_free(&heap->peak.freed);
    int_map_free(&heap->sizes);
    vec_free(&heap->young);
    growth_bound_free(&heap->growth);
}

static struct entry entry_of(const struct heap_block *block, uint32_t metric, int64_t weight)
{
    struct entry entry = {block->key, 1, weight, .ended_at = block->time};
    entry.key.metric = metric;
    return entry;
}

static sp_error *add_labels(struct heap *heap, uint64_t bytes, uint64_t rate, uint32_t *labels)
{
    uint64_t scale = 1;
    *labels = NO_LABELS;
    if (heap->sizes.entries.count < MAX_EXACT_SIZES)
        TRY(int_map_put(&heap->sizes, bytes, 0));
    else if (int_map_get(&heap->sizes, bytes) == NO_ID)
        while (bytes / scale >= ROUNDED_BELOW)
            scale *= 10;
    TRY(label_sets_add(
        heap->label_sets,
        (sp_label){LABEL_BYTES, "", (int64_t)((bytes + scale / 2) / scale * scale), "bytes"},
        labels));
    return label_sets_add(heap->label_sets, (sp_label){LABEL_RATE, "", (int64_t)rate, "bytes"},
                          labels);
}

/* A young block has proved long-lived, so it represents many blocks that are in use at once. */
static sp_error *promote_block(struct heap *heap, struct heap_process *process,
                               struct heap_block *block)
{
    uint64_t rate = block->effective_rate;
    if (!rate)
        return NULL;
    block->effective_rate = 0;
    heap->growth.bytes -= block->hidden_growth;
    TRY(peak_remove(&heap->peak, *block));
    process->in_use -= block->weight;
    peak_add(&heap->peak, block, rate);
    process->in_use += block->weight;
    return add_labels(heap, block->bytes, rate, &block->key.own_labels);
}

/* A young block was short-lived: the others that it represents are released as allocated. */
static sp_error *release_excess(struct heap *heap, struct heap_block *block)
{
    uint64_t rate = block->effective_rate;
    if (!rate)
        return NULL;
    block->effective_rate = 0;
    struct entry entry = entry_of(block, heap->metrics.released_space,
                                  sample_weight(block->bytes, rate) - block->weight);
    entry.count = 0;
    TRY(add_labels(heap, block->bytes, rate, &entry.key.own_labels));
    return aggregates_add(heap->aggregates, &entry);
}

static sp_error *release(struct heap *heap, const struct heap_block *block, uint64_t time,
                         bool by_exit)
{
    struct entry entry = entry_of(block, heap->metrics.released_space, block->weight);
    entry.count = 0;
    entry.ended_at = (int64_t)time;
    if (by_exit) {
        TRY(vec_push(&heap->leftover, *block));
        TRY(label_sets_add(heap->label_sets,
                           (sp_label){.key = LABEL_RELEASED, .text = RELEASED_BY_EXIT},
                           &entry.key.own_labels));
    }
    TRY(aggregates_add(heap->aggregates, &entry));
    return peak_remove(&heap->peak, *block);
}

/* The youngest forked child inherits the blocks, as when a program daemonizes. May be NULL. */
static struct heap_process *find_heir(struct heap *heap, const struct heap_process *process)
{
    struct heap_process *heir = NULL;
    vec_each (child, &heap->processes)
        if (child->parent == process->pid && (!heir || child->forked_at > heir->forked_at))
            heir = child;
    vec_each (child, &heap->processes)
        if (heir && child->parent == process->pid)
            child->parent = child == heir ? process->parent : heir->pid;
    return heir;
}

static bool has_copy(const struct heap_process *child, const struct heap_block *block)
{
    return block->time < child->forked_at &&
           int_map_get(&child->freed_copies, block->address) == NO_ID &&
           !keyed_find(&child->blocks, block->address);
}

static sp_error *release_all(struct heap *heap, struct heap_process *process, uint64_t time,
                             bool by_exit)
{
    struct heap_process *heir = find_heir(heap, process);
    vec_each (block, &process->blocks)
        TRY(promote_block(heap, process, block));
    vec_each (block, &process->blocks) {
        if (heir && has_copy(heir, block)) {
            heir->in_use += block->weight;
            TRY(keyed_add(&heir->blocks, block->address, *block));
        } else {
            TRY(release(heap, block, time, by_exit));
        }
    }
    process->in_use = 0;
    if (heir) {
        heir->forked_at = process->forked_at;
        vec_each (entry, &process->freed_copies.entries)
            TRY(int_map_put(&heir->freed_copies, entry->key, 0));
    }
    keyed_free(&process->blocks);
    int_map_free(&process->freed_copies);
    process->parent = 0;
    return NULL;
}

/* A free that is reported late may refer to an earlier block at the same address. */
static sp_error *free_block(struct heap *heap, struct heap_process *process,
                            const struct event *event)
{
    struct heap_block *block = keyed_find(&process->blocks, event->block.address);
    if (!block && process->parent && event->kind == EVENT_FREE)
        return int_map_put(&process->freed_copies, event->block.address, 0);
    if (!block || (event->kind == EVENT_FREE && block->time > (int64_t)event->time))
        return NULL;
    TRY(release_excess(heap, block));
    TRY(release(heap, block, event->time, false));
    process->in_use -= block->weight;
    keyed_remove(&process->blocks, block);
    return NULL;
}

/* The sampling rate that gives a block of this size the same probability as downsampling did. */
static uint64_t effective_rate(uint64_t bytes, uint64_t rate, int downsampling)
{
    double probability = ldexp(-expm1(-(double)bytes / (double)rate), -downsampling);
    return (uint64_t)llround(-(double)bytes / log1p(-probability));
}

static sp_error *add_block(struct heap *heap, struct heap_process *process,
                           const struct event *event, struct aggregate_key key)
{
    uint64_t bytes = MIN(event->block.bytes, MAX_BLOCK_SIZE),
             rate = MIN(event->block.rate, MAX_BLOCK_SIZE);
    struct heap_block block = {key, event->block.address, .time = (int64_t)event->time,
                               .bytes = bytes};
    /* Any earlier block at this address was freed without being reported. */
    TRY(free_block(heap, process, event));
    TRY(add_labels(heap, bytes, rate, &block.key.own_labels));
    peak_add(&heap->peak, &block, rate);
    process->in_use += block.weight;
    heap->samples++;
    struct entry entry = entry_of(&block, heap->metrics.alloc_space, block.weight);
    if (event->block.downsampling && bytes) {
        block.effective_rate = effective_rate(bytes, rate, event->block.downsampling);
        entry.weight = sample_weight(bytes, block.effective_rate);
        TRY(add_labels(heap, bytes, block.effective_rate, &entry.key.own_labels));
        TRY(vec_push(&heap->young, (struct young_block){process->pid, block.address, block.time}));
    }
    if (rate > 1)
        TRY(growth_bound_add(&heap->growth, process->pid, &block, entry.weight - block.weight));
    TRY(aggregates_add(heap->aggregates, &entry));
    return keyed_add(&process->blocks, event->block.address, block);
}

/* Classifies young blocks by age. At the end of a profile, the rest count as short-lived. */
static sp_error *age_blocks(struct heap *heap, const struct event *event)
{
    for (; heap->first_young < heap->young.count; heap->first_young++) {
        const struct young_block *young = &heap->young.items[heap->first_young];
        bool is_old = (int64_t)event->time - young->time > LONG_LIVED_NS;
        if (!is_old && event->kind != EVENT_END)
            break;
        struct heap_process *process = keyed_find(&heap->processes, young->pid);
        struct heap_block *block = process ? keyed_find(&process->blocks, young->address) : NULL;
        if (block && block->time == young->time)
            TRY(is_old ? promote_block(heap, process, block) : release_excess(heap, block));
    }
    size_t left = heap->young.count - heap->first_young;
    if (heap->first_young > left) {
        memcpy(heap->young.items, heap->young.items + heap->first_young,
               left * sizeof *heap->young.items);
        heap->young.count = left;
        heap->first_young = 0;
    }
    return NULL;
}

static sp_error *add_thread(struct heap *heap, struct heap_process *process,
                            const struct event *event)
{
    process->thread_count += int_map_get(&heap->threads, event->tid) == NO_ID;
    return int_map_put(&heap->threads, event->tid, event->pid);
}

static sp_error *apply_exit(struct heap *heap, const struct event *event)
{
    struct heap_process *process =
        keyed_find(&heap->processes, int_map_get(&heap->threads, event->tid));
    if (!process)
        return NULL;
    int_map_remove(&heap->threads, event->tid);
    if (--process->thread_count)
        return NULL;
    TRY(release_all(heap, process, event->time, true));
    keyed_remove(&heap->processes, process);
    return NULL;
}

/* exec has ended all other threads, and may have changed the caller's tid. */
static sp_error *apply_exec(struct heap *heap, struct heap_process *process,
                            const struct event *event)
{
    for (size_t i = heap->threads.entries.count; process->thread_count && i-- > 0;)
        if (heap->threads.entries.items[i].value == event->pid) {
            int_map_remove(&heap->threads, heap->threads.entries.items[i].key);
            process->thread_count--;
        }
    TRY(release_all(heap, process, event->time, false));
    return add_thread(heap, process, event);
}

sp_error *heap_apply(struct heap *heap, const struct event *event, struct aggregate_key key)
{
    bool is_exec = event->kind == EVENT_NAME && event->name.is_exec,
         is_new_thread = event->kind == EVENT_FORK || event->kind == EVENT_EXISTING_THREAD;
    if (!heap->metrics.alloc_space)
        return NULL;
    TRY(age_blocks(heap, event));
    if (event->kind == EVENT_EXIT)
        return apply_exit(heap, event);
    struct heap_process *process = keyed_find(&heap->processes, event->pid);
    if (event->kind == EVENT_FREE)
        return process ? free_block(heap, process, event) : NULL;
    if (!is_exec && !is_new_thread && event->kind != EVENT_ALLOCATION)
        return NULL;
    if (!process)
        TRY(keyed_add(
            &heap->processes, event->pid,
            (struct heap_process){.pid = event->pid,
                                  .parent = event->kind == EVENT_FORK ? event->fork.parent_pid : 0,
                                  .forked_at = (int64_t)event->time}));
    process = process ? process : vec_last(&heap->processes);
    return is_exec         ? apply_exec(heap, process, event)
           : is_new_thread ? add_thread(heap, process, event)
                           : add_block(heap, process, event, key);
}

static int compare_by_time(const void *a, const void *b)
{
    const struct heap_block *first = *(const struct heap_block *const *)a,
                            *second = *(const struct heap_block *const *)b;
    return COMPARE(first->time, second->time);
}

sp_error *heap_aggregate(const struct heap *heap, struct aggregates *aggregates)
{
    SCOPED_VEC(const struct heap_block *) blocks = {0};
    vec_each (process, &heap->processes)
        vec_each (block, &process->blocks)
            TRY(vec_push(&blocks, block));
    vec_each (block, &heap->leftover)
        TRY(vec_push(&blocks, block));
    vec_each (block, &heap->peak.freed)
        TRY(vec_push(&blocks, block));
    vec_sort(&blocks, compare_by_time);
    for (size_t i = 0; i < blocks.count; i++) {
        const struct heap_block *block = blocks.items[i];
        /* A leftover block that was in use at the peak is also in `peak.freed`. */
        bool is_leftover = (uintptr_t)block - (uintptr_t)heap->leftover.items <
                           heap->leftover.count * sizeof *block;
        struct entry in_use = entry_of(block, heap->metrics.inuse_space, block->weight),
                     at_peak = entry_of(block, heap->metrics.peak_space,
                                        peak_weight_of(&heap->peak, block));
        if (!block->freed)
            TRY(aggregates_add(aggregates, &in_use));
        if (at_peak.weight && !is_leftover)
            TRY(aggregates_add(aggregates, &at_peak));
    }
    return NULL;
}

int64_t heap_count_objects(const struct heap *heap, const struct entry *entry, uint32_t *metric)
{
    *metric = entry->key.metric == heap->metrics.alloc_space   ? heap->metrics.alloc_objects
              : entry->key.metric == heap->metrics.inuse_space ? heap->metrics.inuse_objects
                                                               : 0;
    if (!*metric)
        return 0;
    int64_t bytes = label_sets_number(heap->label_sets, entry->key.own_labels, LABEL_BYTES);
    int64_t rate = label_sets_number(heap->label_sets, entry->key.own_labels, LABEL_RATE);
    return rate > 1 && bytes ? MAX(llround((double)entry->weight / (double)bytes), entry->count)
                             : entry->count;
}

void heap_reset(struct heap *heap)
{
    heap->leftover.count = 0;
    peak_reset(&heap->peak);
}

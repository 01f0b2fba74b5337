/*
 * Stacks share most of their callers, which a plain sort would compare again and again. This merge
 * sort keeps the length of each item's common prefix with the one before (Ng and Kakehi, 2008), and
 * the frame that follows it. Most comparisons then need no stack at all.
 */
#include "sample_order.h"

struct item {
    uint32_t sample;
    uint32_t shared; /* frames in common with the item before */
    uint32_t next;   /* see frame_at() */
};

struct sorting {
    const struct sample_entry *samples;
    struct item *items, *spare;
    size_t count;
    size_t width, part_size, next_part; /* of one round, which makes each part a sorted run */
};

/* Counting from the root; 0 past the end, and otherwise 1 more than the location. */
static uint32_t frame_at(const struct sample_entry *sample, uint32_t level)
{
    return level < sample->depth ? sample->stack[sample->depth - 1 - level] + 1 : 0;
}

/* Both share a prefix of one length with the last output. The later one is updated to follow the
 * earlier. */
static bool precedes(const struct sample_entry *samples, struct item *left, struct item *right)
{
    if (left->next != right->next)
        return left->next < right->next;
    const struct sample_entry *a = &samples[left->sample], *b = &samples[right->sample];
    uint32_t level = left->shared, depth = MIN(a->depth, b->depth);
    enum { BLOCK = 4 };
    while (level + BLOCK <= depth &&
           memcmp(a->stack + a->depth - level - BLOCK, b->stack + b->depth - level - BLOCK,
                  BLOCK * sizeof *a->stack) == 0)
        level += BLOCK;
    while (level < depth && a->stack[a->depth - 1 - level] == b->stack[b->depth - 1 - level])
        level++;
    uint32_t of_a = frame_at(a, level), of_b = frame_at(b, level);
    bool is_first = of_a != of_b ? of_a < of_b : a->labels < b->labels;
    struct item *later = is_first ? right : left;
    *later = (struct item){later->sample, level, is_first ? of_b : of_a};
    return is_first;
}

static void merge(const struct sorting *sorting, size_t first, size_t middle, size_t end)
{
    struct item *items = sorting->items, *left = sorting->spare + first,
                *left_end = sorting->spare + middle, *right = items + middle, *out = items + first;
    memcpy(left, out, (middle - first) * sizeof *items);
    while (left < left_end && right < items + end) {
        bool takes_left = left->shared != right->shared ? left->shared > right->shared
                                                        : precedes(sorting->samples, left, right);
        *out++ = takes_left ? *left++ : *right++;
    }
    memcpy(out, left, (size_t)(left_end - left) * sizeof *items);
}

/* Merges sorted runs of `width` items, until the range is one. */
static void merge_runs(const struct sorting *sorting, size_t first, size_t end, size_t width)
{
    size_t half = width;
    if (end - first <= width)
        return;
    while (2 * half < end - first)
        half *= 2;
    merge_runs(sorting, first, first + half, width);
    merge_runs(sorting, first + half, end, width);
    merge(sorting, first, first + half, end);
}

static void *sort_parts(void *context)
{
    struct sorting *sorting = context;
    for (size_t first; (first = __atomic_fetch_add(&sorting->next_part, 1, __ATOMIC_RELAXED) *
                                sorting->part_size) < sorting->count;) {
        size_t end = MIN(first + sorting->part_size, sorting->count);
        for (size_t i = first; sorting->width == 1 && i < end; i++)
            sorting->items[i] = (struct item){(uint32_t)i, 0, frame_at(&sorting->samples[i], 0)};
        merge_runs(sorting, first, end, sorting->width);
    }
    return NULL;
}

sp_error *sort_samples(const sp_profile *profile, id_vec *order)
{
    enum { SAMPLES_PER_THREAD = 4096 };
    size_t count = profile->samples.count;
    SCOPED_MEMORY struct item *items = NULL;
    TRY(allocate(items, 2 * count));
    TRY(ids_reset(order, count));
    size_t threads = MIN(count / SAMPLES_PER_THREAD, usable_cpu_count()), parts = 1;
    while (2 * parts <= threads)
        parts *= 2;
    struct sorting sorting = {
        profile->samples.items,        items, items + count, count, .width = 1,
        .part_size = count / parts + 1};
    for (; parts; parts /= 2, sorting.width = sorting.part_size, sorting.part_size *= 2) {
        sorting.next_part = 0;
        run_on_all_cpus(sort_parts, &sorting, parts);
    }
    for (size_t i = 0; i < count; i++)
        order->items[i] = items[i].sample;
    return NULL;
}

#include "ranges.h"

static int compare_ranges(const void *left, const void *right)
{
    const struct range *a = left, *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(b->value, a->value);
}

void ranges_sort(range_vec *ranges)
{
    for (size_t i = 1; i < ranges->count; i++)
        if (compare_ranges(&ranges->items[i - 1], &ranges->items[i]) > 0) {
            vec_sort(ranges, compare_ranges);
            break;
        }
    uint64_t max_end = 0;
    vec_each (range, ranges)
        range->max_end = max_end = MAX(max_end, range->end);
}

const struct range *ranges_find_next(const range_vec *ranges, uint64_t address,
                                     const struct range *previous)
{
    size_t end =
        previous ? (size_t)(previous - ranges->items) : vec_upper_bound(ranges, start, address);
    for (; end && ranges->items[end - 1].max_end > address; end--)
        if (ranges->items[end - 1].end > address)
            return &ranges->items[end - 1];
    return NULL;
}

const struct range *ranges_find(const range_vec *ranges, uint64_t address)
{
    return ranges_find_next(ranges, address, NULL);
}

static int compare_by_age(const void *left, const void *right)
{
    return COMPARE((uint32_t)((const struct range *)left)->value,
                   (uint32_t)((const struct range *)right)->value);
}

void ranges_drop_replaced(range_vec *ranges)
{
    /* The survivors so far do not overlap, so only the last of them can reach the next range. */
    size_t kept = 0;
    vec_each (range, ranges) {
        struct range *last = kept ? &ranges->items[kept - 1] : NULL;
        if (!last || last->end <= range->start)
            ranges->items[kept++] = *range;
        else if (compare_by_age(range, last) > 0)
            *last = *range;
    }
    ranges->count = kept;
    vec_sort(ranges, compare_by_age);
}

void ranges_narrow_gap(const range_vec *ranges, uint64_t address, struct range *gap)
{
    size_t next = vec_upper_bound(ranges, start, address);
    if (next && ranges->items[next - 1].max_end <= address)
        gap->start = MAX(gap->start, ranges->items[next - 1].max_end);
    if (next < ranges->count)
        gap->end = MIN(gap->end, ranges->items[next].start);
}

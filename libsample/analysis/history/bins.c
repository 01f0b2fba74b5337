#include "bins.h"

void bins_free(struct bins *bins)
{
    vec_free(&bins->list);
    vec_free(&bins->parts);
}

static int compare_slices(const void *left, const void *right)
{
    const struct slice *a = left, *b = right;
    return 4 * COMPARE(a->start_ns, b->start_ns) + 2 * COMPARE(a->end_ns, b->end_ns) +
           COMPARE(a->total, b->total);
}

static sp_error *add_part(struct bins *bins, struct bin *bin, const struct slice *slice)
{
    double overlap_ns =
        (double)(MIN(slice->end_ns, bin->end_ns) - MAX(slice->start_ns, bin->start_ns));
    if (overlap_ns <= 0)
        return NULL;
    double share = overlap_ns / (double)(slice->end_ns - slice->start_ns);
    struct bin_part part = {slice, share / bin_seconds(bin)};
    bin->total += slice->total * part.to_rate;
    bin->samples += slice->samples * share;
    bin->recordings += overlap_ns / (double)(bin->end_ns - bin->start_ns);
    return vec_push(&bins->parts, part);
}

sp_error *bins_build(struct cost_history *history, struct bins *bins)
{
    vec_sort(&history->slices, compare_slices);
    const struct slice *slices = history->slices.items;
    size_t count = history->slices.count;
    int64_t time_ns = 0;
    for (size_t first = 0; first < count;) {
        if (slices[first].end_ns <= time_ns) {
            first++;
            continue;
        }
        struct bin bin = {MAX(time_ns, slices[first].start_ns), .first_part = bins->parts.count};
        for (size_t i = first; i < count && slices[i].start_ns <= bin.start_ns; i++)
            bin.end_ns = MAX(bin.end_ns, slices[i].end_ns);
        for (size_t i = first; i < count && slices[i].start_ns < bin.end_ns; i++)
            TRY(add_part(bins, &bin, &slices[i]));
        bin.end_part = bins->parts.count;
        TRY(vec_push(&bins->list, bin));
        time_ns = bin.end_ns;
    }
    return NULL;
}

void bins_fill_rates(const struct bins *bins, const uint32_t *columns, size_t first_column,
                     size_t count, enum history_cost cost, float *rates)
{
    size_t length = bins->list.count;
    memset(rates, 0, count * length * sizeof *rates);
    for (size_t i = 0; i < length; i++)
        each_part (part, bins, &bins->list.items[i])
            each_entry (entry, part->slice) {
                size_t column = columns[entry->function] - first_column;
                if (column < count && !entry->line)
                    rates[column * length + i] += (float)(entry->costs[cost] * part->to_rate);
            }
}

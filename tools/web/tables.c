#include "tables.h"

#include <math.h>

enum { DIGIT_BITS = 5, CONTINUES = 1 << DIGIT_BITS, FIRST_DIGIT = '?', DISPERSION_SCALE = 1000 };

/* A run-length encoder for one column. The same data as JSON takes browsers seconds to parse. */
struct column {
    FILE *stream;
    int64_t value;
    uint64_t repeats;
};

static void put_digit(FILE *stream, uint64_t digit)
{
    /* Of the 64 digits, only the backslash would need escaping in a JSON string. */
    int character = FIRST_DIGIT + (int)digit;
    fputc_unlocked(character == '\\' ? '!' : character, stream);
}

static void put_digits(FILE *stream, unsigned __int128 number)
{
    for (; number >= CONTINUES; number >>= DIGIT_BITS)
        put_digit(stream, CONTINUES + (uint64_t)(number % CONTINUES));
    put_digit(stream, (uint64_t)number);
}

static void flush(struct column *column)
{
    uint64_t size = column->value < 0 ? -(uint64_t)column->value : (uint64_t)column->value;
    if (column->repeats)
        put_digits(column->stream, (unsigned __int128)size << 2 | (column->value < 0 ? 2u : 0u) |
                                       (column->repeats > 1));
    if (column->repeats > 1)
        put_digits(column->stream, column->repeats);
    column->repeats = 0;
}

static void put_value(struct column *column, int64_t value)
{
    if (value != column->value)
        flush(column);
    column->value = value;
    column->repeats++;
}

static struct column column_begin(FILE *stream, const char *opening, size_t count)
{
    fprintf(stream, "%s[%zu,\"", opening, count);
    return (struct column){.stream = stream};
}

static void column_end(struct column *column)
{
    flush(column);
    fputs("\"]", column->stream);
}

/* Evaluates `value` for each index `i` below `count`. */
#define PUT_COLUMN(file, opening, count, value)                    \
    do {                                                           \
        struct column column = column_begin(file, opening, count); \
        for (size_t i = 0; i < (count); i++)                       \
            put_value(&column, (int64_t)(value));                  \
        column_end(&column);                                       \
    } while (0)

/* In preorder a subtree is a contiguous range, so the page needs no links between nodes. Node 0 is
 * the root, which has no frame. `indices` receives the index of each strand's first node. */
static sp_error *put_nodes(const struct prefix_tree *tree, id_vec *indices, FILE *stream)
{
    SCOPED_MEMORY id_vec order = {0};
    TRY(prefix_tree_preorder(tree, &order));
    TRY(vec_extend_to(indices, order.count));
    struct column rises = column_begin(stream, ",\n\"nodes\":{\"rise\":", tree->keys.count + 1);
    uint32_t index = 1, depth = 0;
    put_value(&rises, 0);
    vec_each (id, &order) {
        const struct strand *strand = &tree->strands.items[*id];
        uint32_t length = strand->end - strand->first;
        for (uint32_t i = 0; i < length; i++)
            put_value(&rises, i ? 0 : depth - strand->depth);
        indices->items[*id] = index;
        index += length;
        depth = strand->depth + length;
    }
    column_end(&rises);
    struct column frames = column_begin(stream, ",\n\"frame\":", tree->keys.count + 1);
    put_value(&frames, 0);
    vec_each (id, &order) {
        const struct strand *strand = &tree->strands.items[*id];
        for (uint32_t node = strand->first; node < strand->end; node++)
            put_value(&frames, tree->keys.items[node]);
    }
    column_end(&frames);
    fputs("}", stream);
    return NULL;
}

static uint32_t index_of_node(const struct prefix_tree *tree, const id_vec *indices, uint32_t node)
{
    uint32_t strand = prefix_tree_strand_of(tree, node);
    return indices->items[strand] + node - tree->strands.items[strand].first;
}

static const struct page_frame *frame_at(const struct layout *layout, size_t id)
{
    return interned(&layout->frames, id);
}

static const struct page_sample *sample_at(const struct layout *layout, size_t id)
{
    return interned(&layout->samples, id);
}

static void put_frames(const struct layout *layout, FILE *stream)
{
    size_t count = layout->frames.keys.count;
    PUT_COLUMN(stream, ",\n\"frames\":{\"function\":", count, frame_at(layout, i)->function);
    PUT_COLUMN(stream, ",\n\"file\":", count, frame_at(layout, i)->file);
    PUT_COLUMN(stream, ",\n\"line\":", count, frame_at(layout, i)->line);
    fputs("}", stream);
}

/* A stable counting sort: lists the indices of `keys`, which are below `limit`, in key order. */
static sp_error *order_by(const id_vec *keys, size_t limit, id_vec *order)
{
    SCOPED_MEMORY id_vec next = {0};
    TRY(vec_extend_to(&next, limit + 1));
    TRY(vec_extend_to(order, keys->count));
    vec_each (key, keys)
        next.items[*key + 1]++;
    for (size_t key = 1; key < limit; key++)
        next.items[key] += next.items[key - 1];
    for (uint32_t i = 0; i < keys->count; i++)
        order->items[next.items[keys->items[i]]++] = i;
    return NULL;
}

static int64_t round_to_int64(double value)
{
    return llround(fmax(fmin(value, 0x1.fffffffffffffp62), -0x1p63));
}

/* A sample's variance divided by its value, in thousandths of the metric's mean weight. */
static int64_t dispersion_of(struct page_value value, const struct stacks *metric)
{
    return value.sum != 0 && metric->mean_weight > 0
               ? round_to_int64(DISPERSION_SCALE * value.variance / fabs(value.sum) /
                                metric->mean_weight)
               : 0;
}

/* Sorted by node, so that a subtree's samples are contiguous too. */
static sp_error *put_samples(const struct layout *layout, const id_vec *indices, id_vec *order,
                             FILE *stream)
{
    size_t count = layout->samples.keys.count, width = layout->metrics.count;
    SCOPED_MEMORY id_vec nodes = {0};
    for (size_t i = 0; i < count; i++)
        TRY(vec_push(&nodes, index_of_node(&layout->nodes, indices, sample_at(layout, i)->node)));
    TRY(order_by(&nodes, layout->nodes.keys.count + 1, order));
    const uint32_t *ids = order->items;
    PUT_COLUMN(stream, ",\n\"samples\":{\"node\":", count,
               nodes.items[ids[i]] - (i ? nodes.items[ids[i - 1]] : 0));
    PUT_COLUMN(stream, ",\n\"labels\":", count, sample_at(layout, ids[i])->labels);
    PUT_COLUMN(stream, ",\n\"run\":", count, sample_at(layout, ids[i])->run);
    fputs("},\n\"values\":[", stream);
    for (size_t metric = 0; metric < width; metric++) {
        const struct page_value *values = layout->values.items;
        fputs(metric ? "," : "", stream);
        PUT_COLUMN(stream, "{\"value\":", count,
                   round_to_int64(values[ids[i] * width + metric].sum));
        PUT_COLUMN(stream, ",\n\"dispersion\":", count,
                   dispersion_of(values[ids[i] * width + metric], &layout->metrics.items[metric]));
        fputs("}", stream);
    }
    fputs("]", stream);
    return NULL;
}

static void put_label_sets(const struct interner *sets, FILE *stream)
{
    size_t count = 0;
    vec_each (set, &sets->keys)
        count += set->size / sizeof(uint32_t);
    PUT_COLUMN(stream, ",\n\"labelSets\":{\"size\":", sets->keys.count,
               sets->keys.items[i].size / sizeof(uint32_t));
    struct column values = column_begin(stream, ",\"label\":", count);
    vec_each (set, &sets->keys)
        for (size_t i = 0; i < set->size / sizeof(uint32_t); i++)
            put_value(&values, ((const uint32_t *)set->data)[i]);
    column_end(&values);
    fputs("}", stream);
}

static void put_runs(const struct layout *layout, FILE *stream)
{
    const struct page_run *runs = layout->runs.items;
    PUT_COLUMN(stream, ",\n\"runs\":{\"side\":", layout->runs.count, runs[i].side);
    PUT_COLUMN(stream, ",\"count\":", layout->runs.count, runs[i].count);
    PUT_COLUMN(stream, ",\"length\":", layout->runs.count, runs[i].length_us);
    fputs("}", stream);
}

/* Sorted by sample. */
static sp_error *put_moments(const struct layout *layout, const id_vec *sample_order, FILE *stream)
{
    const sp_moment *all = layout->moments.items;
    size_t count = layout->moments.count;
    SCOPED_MEMORY id_vec indices = {0};
    SCOPED_MEMORY id_vec counts = {0};
    SCOPED_MEMORY id_vec samples = {0};
    SCOPED_MEMORY id_vec order = {0};
    TRY(vec_extend_to(&indices, sample_order->count));
    TRY(vec_extend_to(&counts, sample_order->count));
    for (uint32_t i = 0; i < sample_order->count; i++)
        indices.items[sample_order->items[i]] = i;
    vec_each (moment, &layout->moments) {
        TRY(vec_push(&samples, indices.items[moment->sample]));
        counts.items[*vec_last(&samples)]++;
    }
    TRY(order_by(&samples, indices.count, &order));
    const uint32_t *ids = order.items;
    PUT_COLUMN(stream, ",\n\"moments\":{\"count\":", counts.count, counts.items[i]);
    PUT_COLUMN(stream, ",\n\"start\":", count,
               all[ids[i]].start_us - (i ? all[ids[i - 1]].start_us : 0));
    PUT_COLUMN(stream, ",\n\"duration\":", count, all[ids[i]].duration_us);
    PUT_COLUMN(stream, ",\n\"weight\":", count, all[ids[i]].weight - all[ids[i]].duration_us);
    fputs("}", stream);
    return NULL;
}

sp_error *put_tables(const struct layout *layout, FILE *stream)
{
    SCOPED_MEMORY id_vec indices = {0};
    SCOPED_MEMORY id_vec sample_order = {0};
    TRY(put_nodes(&layout->nodes, &indices, stream));
    put_frames(layout, stream);
    TRY(put_samples(layout, &indices, &sample_order, stream));
    put_label_sets(&layout->labels.sets, stream);
    put_runs(layout, stream);
    return layout->has_times ? put_moments(layout, &sample_order, stream) : NULL;
}

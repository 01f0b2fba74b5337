#include "activity.h"

#include "bursts.h"

#include "libsample/analysis/report/totals.h"
#include "libsample/analysis/select/ownership.h"

/* Smaller functions are drawn as their caller, to keep the legend short. Bursts are exempt. */
#define MIN_LEGEND_SHARE 0.03
/* A lane keeps its own strip only if it is clearly busier than the first lane that does not fit. */
#define MIN_BUSY_RATIO 1.5

struct drawing {
    const struct stacks *stacks;
    const struct lanes *lanes;
    struct activity *activity;
    id_vec entry_of_sample, strip_of_lane;
};

static void drawing_free(struct drawing *drawing)
{
    vec_free(&drawing->entry_of_sample);
    vec_free(&drawing->strip_of_lane);
}

void activity_free(struct activity *activity)
{
    vec_free(&activity->strips);
    vec_free(&activity->legend);
    arena_free(&activity->arena);
}

bool is_input_file(const char *word)
{
    const char *suffix = strrchr(base_name(word), '.');
    return *word != '-' && suffix && suffix[1] >= 'A' && !equal(suffix, ".d") &&
           !equal(suffix, ".o") && !equal(suffix, ".so");
}

const char *lane_label(struct arena *arena, const struct lane *lane)
{
    SCOPED_MEMORY char *words =
        lane->pid == lane->tid ? strdup(strchrnul(lane->command, ' ')) : NULL;
    char *rest = words;
    for (const char *word; words && (word = strsep(&rest, " '"));)
        if (is_input_file(word))
            return arena_printf(arena, "%s %s", lane->comm, base_name(word));
    return *lane->comm ? lane->comm : lane->tid ? "[unnamed]" : "[no thread]";
}

/* The innermost function of the highest rank, which prefers user code and then named code. */
static uint32_t row_to_show(const id_vec *rows, const uint8_t *ranks)
{
    uint32_t best = rows->items[0];
    vec_each (row, rows)
        best = ranks[*row] > ranks[best] ? *row : best;
    return best;
}

static uint8_t rank_of(const struct ownership *ownership, const struct row *row)
{
    enum owner owner = owner_of_row(ownership, row);
    return owner == OWNER_NONE ? 0 : (uint8_t)(1 + 2 * (owner == OWNER_USER) + has_real_name(row));
}

static sp_error *rank_functions(const struct drawing *drawing, byte_vec *ranks)
{
    const struct stacks *stacks = drawing->stacks;
    SCOPED(ownership_free) struct ownership ownership = {0};
    SCOPED_MEMORY total_vec totals = {0};
    SCOPED_MEMORY call_span_vec bursts = {0};
    double running = 0;
    TRY(ownership_of(stacks->profile, &ownership));
    TRY(totals_by_row(stacks, &totals));
    TRY(bursts_find(stacks, drawing->lanes, &bursts));
    for (uint32_t i = 0; i < stacks->sample_count; i++)
        running += is_waiting(stacks, i) ? 0 : (double)stacks_value(stacks, i);
    /* The threshold is relative to on-CPU time, or idle threads would make all work look small. */
    double threshold = MIN_LEGEND_SHARE * (running > 0 ? running : (double)stacks->total);
    TRY(vec_extend_to(ranks, stacks->rows.count));
    for (size_t i = 0; i < stacks->rows.count; i++)
        if ((double)totals.items[i].inclusive >= threshold)
            ranks->items[i] = rank_of(&ownership, &stacks->rows.items[i]);
    vec_each (burst, &bursts)
        ranks->items[burst->row] = rank_of(&ownership, &stacks->rows.items[burst->row]);
    return NULL;
}

int compare_legend_entries(const void *left, const void *right)
{
    const struct legend_entry *a = left, *b = right;
    return 4 * COMPARE(b->value, a->value) + 2 * COMPARE(a->row, b->row) +
           COMPARE(a->is_wait, b->is_wait);
}

static sp_error *make_legend(struct drawing *drawing)
{
    const struct stacks *stacks = drawing->stacks;
    SCOPED_MEMORY byte_vec ranks = {0};
    SCOPED_MEMORY id_vec rows = {0};
    SCOPED_MEMORY id_vec indices = {0};
    SCOPED_MEMORY id_vec keys = {0}; /* by sample: 2 * row + is_wait */
    SCOPED_VEC(double) values = {0};
    TRY(rank_functions(drawing, &ranks));
    TRY(vec_extend_to(&values, 2 * stacks->rows.count));
    TRY(vec_extend_to(&keys, stacks->sample_count));
    for (uint32_t i = 0; i < stacks->sample_count; i++) {
        TRY(stacks_expand_rows(stacks, i, &rows));
        keys.items[i] = 2 * row_to_show(&rows, ranks.items) + is_waiting(stacks, i);
    }
    vec_each (lane, &drawing->lanes->list)
        each_span (span, lane)
            values.items[keys.items[span->sample]] += span->value;
    __typeof__(&drawing->activity->legend) legend = &drawing->activity->legend;
    for (uint32_t key = 0; key < values.count; key++)
        if (values.items[key] > 0)
            TRY(vec_push(legend, (struct legend_entry){key / 2, key % 2, values.items[key]}));
    vec_sort(legend, compare_legend_entries);
    TRY(ids_reset(&indices, values.count));
    for (uint32_t i = 0; i < legend->count; i++)
        indices.items[2 * legend->items[i].row + legend->items[i].is_wait] = i;
    vec_each (key, &keys)
        TRY(vec_push(&drawing->entry_of_sample, indices.items[*key]));
    return NULL;
}

static int compare_by_value(const void *left, const void *right, void *context)
{
    const double *values = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return 2 * COMPARE(values[b], values[a]) + COMPARE(a, b);
}

/* With too many lanes, the busiest keep their own strips and the rest are merged by name. */
static sp_error *group_lanes(struct drawing *drawing, size_t max_strips, id_vec *group_of_lane)
{
    const struct lanes *lanes = drawing->lanes;
    const struct legend_entry *legend = drawing->activity->legend.items;
    SCOPED_VEC(double) on_cpu = {0};
    SCOPED_MEMORY id_vec order = {0};
    SCOPED(interner_free) struct interner names = {0};
    size_t count = lanes->list.count, separate = count <= max_strips ? count : max_strips / 2;
    TRY(vec_extend_to(&on_cpu, count));
    TRY(vec_extend_to(group_of_lane, count));
    for (uint32_t i = 0; i < count; i++) {
        TRY(vec_push(&order, i));
        each_span (span, &lanes->list.items[i])
            if (!legend[drawing->entry_of_sample.items[span->sample]].is_wait)
                on_cpu.items[i] += span->value;
    }
    vec_sort_with(&order, compare_by_value, on_cpu.items);
    while (separate && separate < count &&
           on_cpu.items[order.items[separate - 1]] <=
               MIN_BUSY_RATIO * on_cpu.items[order.items[max_strips]])
        separate--;
    for (size_t i = 0; i < count; i++) {
        uint32_t name = 0;
        if (i >= separate)
            TRY(intern_string(&names, lanes->list.items[order.items[i]].comm, &name));
        group_of_lane->items[order.items[i]] =
            (uint32_t)(i < separate ? i : MIN(separate + name, max_strips - 1));
    }
    return NULL;
}

static sp_error *make_strips(struct drawing *drawing, size_t max_strips)
{
    struct activity *activity = drawing->activity;
    SCOPED_MEMORY id_vec group_of_lane = {0};
    SCOPED_MEMORY id_vec strip_of_group = {0};
    TRY(group_lanes(drawing, max_strips, &group_of_lane));
    TRY(ids_reset(&strip_of_group, drawing->lanes->list.count));
    for (size_t i = 0; i < drawing->lanes->list.count; i++) {
        const struct lane *lane = &drawing->lanes->list.items[i];
        uint32_t *id = &strip_of_group.items[group_of_lane.items[i]];
        if (*id == NO_ID) {
            *id = (uint32_t)activity->strips.count;
            TRY(vec_push(&activity->strips,
                         (struct strip){lane, .label = lane_label(&activity->arena, lane)}));
            TRY(allocated(vec_last(&activity->strips)->label));
        }
        struct strip *strip = &activity->strips.items[*id];
        strip->label = strip->lane_count++ ? strip->lane->comm : strip->label;
        strip->is_mixed |= !equal(strip->lane->comm, lane->comm);
        strip->total += lane->total;
        TRY(vec_push(&drawing->strip_of_lane, *id));
    }
    return NULL;
}

typedef VEC(double) sum_vec;

/* Spreads a span over its cells. `indices` maps (cell, legend index) to an index in `sums`. */
static sp_error *add_span(const struct drawing *drawing, const struct span *span,
                          struct int_map *indices, sum_vec *sums)
{
    const struct activity *activity = drawing->activity;
    double from = (double)(span->start_us - activity->start_us) / activity->cell_us,
           to = from + (double)span->duration_us / activity->cell_us;
    size_t cell = MIN((size_t)from, activity->width - 1);
    do {
        double share =
            to > from ? (fmin(to, (double)cell + 1) - fmax(from, (double)cell)) / (to - from) : 1;
        uint64_t key = id_pair((uint32_t)cell, drawing->entry_of_sample.items[span->sample]);
        size_t index = MIN(int_map_get(indices, key), sums->count);
        TRY(int_map_put(indices, key, index));
        TRY(vec_extend_to(sums, index + 1));
        sums->items[index] += share * span->value;
    } while (++cell < activity->width && (double)cell < to);
    return NULL;
}

static sp_error *fill_strip(struct drawing *drawing, uint32_t id)
{
    struct activity *activity = drawing->activity;
    struct strip *strip = &activity->strips.items[id];
    SCOPED(int_map_free) struct int_map indices = {0};
    SCOPED_MEMORY sum_vec sums = {0};
    SCOPED_VEC(double) best_score = {0};
    for (size_t i = 0; i < drawing->lanes->list.count; i++)
        if (drawing->strip_of_lane.items[i] == id)
            each_span (span, &drawing->lanes->list.items[i])
                TRY(add_span(drawing, span, &indices, &sums));
    TRY(arena_array(&activity->arena, strip->cells, activity->width));
    TRY(vec_extend_to(&best_score, activity->width));
    for (size_t i = 0; i < activity->width; i++)
        strip->cells[i] = (struct cell){NO_ID, 0};
    vec_each (entry, &indices.entries) {
        uint32_t index = (uint32_t)(entry->key >> 32), key = (uint32_t)entry->key;
        double value = sums.items[entry->value];
        /* In a merged strip, waits are averaged so that they do not hide one running thread. */
        double score =
            activity->legend.items[key].is_wait ? value / (double)strip->lane_count : value;
        strip->cells[index].value += value;
        strip->cells[index].key = score >= best_score.items[index] ? key : strip->cells[index].key;
        best_score.items[index] = fmax(best_score.items[index], score);
    }
    return NULL;
}

static sp_error *drop_undrawn_keys(struct activity *activity)
{
    SCOPED_MEMORY id_vec indices = {0};
    uint32_t kept = 0;
    TRY(ids_reset(&indices, activity->legend.count));
    vec_each (strip, &activity->strips)
        for (struct cell *cell = strip->cells; cell < strip->cells + activity->width; cell++)
            if (cell->key != NO_ID)
                indices.items[cell->key] = 0;
    for (size_t key = 0; key < indices.count; key++)
        if (indices.items[key] != NO_ID)
            activity->legend.items[indices.items[key] = kept++] = activity->legend.items[key];
    activity->legend.count = kept;
    vec_each (strip, &activity->strips)
        for (struct cell *cell = strip->cells; cell < strip->cells + activity->width; cell++)
            cell->key = cell->key == NO_ID ? NO_ID : indices.items[cell->key];
    return NULL;
}

static size_t first_cell(const struct strip *strip)
{
    size_t cell = 0;
    while (strip->cells[cell].key == NO_ID)
        cell++;
    return cell;
}

/* By first cell. Threads that start together, as after attaching, are ordered by tid. */
static int compare_strips(const void *left, const void *right)
{
    const struct strip *a = left, *b = right;
    size_t a_first = first_cell(a), b_first = first_cell(b);
    return 4 * COMPARE(a_first, b_first) + 2 * COMPARE(a->lane->tid, b->lane->tid) +
           COMPARE(a->lane, b->lane);
}

sp_error *activity_query(const struct stacks *stacks, const struct lanes *lanes, size_t width,
                         size_t max_strips, struct activity *activity)
{
    SCOPED(drawing_free) struct drawing drawing = {stacks, lanes, .activity = activity};
    activity->width = width;
    activity->start_us = lanes->start_us;
    activity->cell_us = (double)(lanes->end_us - lanes->start_us) / (double)width;
    TRY(make_legend(&drawing));
    TRY(make_strips(&drawing, max_strips));
    for (uint32_t i = 0; i < activity->strips.count; i++)
        TRY(fill_strip(&drawing, i));
    vec_sort(&activity->strips, compare_strips);
    return drop_undrawn_keys(activity);
}

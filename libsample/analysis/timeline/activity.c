#include "activity.h"

#include "bursts.h"
#include "libsample/analysis/report/totals.h"
#include "libsample/analysis/select/ownership.h"

/* A function with less of the total than this goes by its caller, unless it is a burst. */
#define NOTABLE_SHARE 0.03

struct drawing {
    const struct stacks *stacks;
    const struct lanes *lanes;
    struct activity *activity;
    id_vec key_of_sample, strip_of_lane;
};

static void drawing_free(struct drawing *drawing)
{
    vec_free(&drawing->key_of_sample);
    vec_free(&drawing->strip_of_lane);
}

void activity_free(struct activity *activity)
{
    vec_free(&activity->strips);
    vec_free(&activity->legend);
    arena_free(&activity->arena);
}

static bool is_input_file(const char *word)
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

/* The innermost notable function of the user's; failing that, any notable one, or the outermost. */
static uint32_t row_to_show(const struct stacks *stacks, const id_vec *frames,
                            const uint8_t *standings)
{
    uint32_t best = stacks->frames.items[frames->items[0]].row;
    vec_each (frame, frames) {
        uint32_t row = stacks->frames.items[*frame].row;
        best = standings[row] > standings[best] ? row : best;
    }
    return best;
}

static uint8_t standing_of(const struct ownership *ownership, const struct row *row)
{
    enum owner owner = owner_of_row(ownership, row);
    return owner == OWNER_NONE ? 0 : (uint8_t)(1 + 2 * (owner == OWNER_USER) + has_real_name(row));
}

static sp_error *rank_rows_for_showing(const struct drawing *drawing, byte_vec *standings)
{
    const struct stacks *stacks = drawing->stacks;
    SCOPED_OWNERSHIP ownership = {0};
    SCOPED_MEMORY total_vec totals = {0};
    SCOPED_MEMORY stay_vec bursts = {0};
    double running = 0;
    TRY(ownership_of(stacks->profile, &ownership));
    TRY(totals_by_row(stacks, &totals));
    TRY(bursts_find(stacks, drawing->lanes, &bursts));
    for (uint32_t i = 0; i < stacks->sample_count; i++)
        running +=
            is_waiting(stacks, i) ? 0 : (double)stacks_sample(stacks, i).values[stacks->metric];
    /* Idle threads would make all work look slight. */
    double least = NOTABLE_SHARE * (running > 0 ? running : (double)stacks->total);
    TRY(vec_extend_to(standings, stacks->rows.count));
    for (size_t i = 0; i < stacks->rows.count; i++)
        if ((double)totals.items[i].inclusive >= least)
            standings->items[i] = standing_of(&ownership, &stacks->rows.items[i]);
    vec_each (burst, &bursts)
        standings->items[burst->row] = standing_of(&ownership, &stacks->rows.items[burst->row]);
    return NULL;
}

static int compare_entries(const void *left, const void *right)
{
    const struct legend_entry *a = left, *b = right;
    return 4 * COMPARE(b->value, a->value) + 2 * COMPARE(a->row, b->row) +
           COMPARE(a->is_wait, b->is_wait);
}

static sp_error *make_legend(struct drawing *drawing)
{
    const struct stacks *stacks = drawing->stacks;
    SCOPED_MEMORY byte_vec standings = {0};
    SCOPED_MEMORY id_vec frames = {0};
    SCOPED_MEMORY id_vec places = {0};
    SCOPED_VEC(double) values = {0};
    TRY(rank_rows_for_showing(drawing, &standings));
    TRY(vec_extend_to(&values, 2 * stacks->rows.count));
    TRY(vec_extend_to(&drawing->key_of_sample, stacks->sample_count));
    for (uint32_t i = 0; i < stacks->sample_count; i++) {
        sp_sample sample = stacks_sample(stacks, i);
        TRY(stacks_expand(stacks, &sample, &frames));
        drawing->key_of_sample.items[i] =
            2 * row_to_show(stacks, &frames, standings.items) + is_waiting(stacks, i);
    }
    vec_each (lane, &drawing->lanes->list)
        each_span (span, lane)
            values.items[drawing->key_of_sample.items[span->sample]] += span->value;
    __typeof__(&drawing->activity->legend) legend = &drawing->activity->legend;
    for (uint32_t key = 0; key < values.count; key++)
        if (values.items[key] > 0)
            TRY(vec_push(legend, (struct legend_entry){key / 2, key % 2, values.items[key]}));
    vec_sort(legend, compare_entries);
    TRY(ids_reset(&places, values.count));
    for (uint32_t i = 0; i < legend->count; i++)
        places.items[2 * legend->items[i].row + legend->items[i].is_wait] = i;
    vec_each (key, &drawing->key_of_sample)
        *key = places.items[*key];
    return NULL;
}

static int compare_by_value(const void *left, const void *right, void *context)
{
    const double *values = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return 2 * COMPARE(values[b], values[a]) + COMPARE(a, b);
}

/* Where there are too many, those that ran most stay apart, and the others fold by name. */
static sp_error *group_lanes(struct drawing *drawing, size_t most_strips, id_vec *group_of_lane)
{
    const struct lanes *lanes = drawing->lanes;
    SCOPED_VEC(double) ran = {0};
    SCOPED_MEMORY id_vec order = {0};
    SCOPED(interner_free) struct interner names = {0};
    size_t count = lanes->list.count, apart = count <= most_strips ? count : most_strips / 2;
    TRY(vec_extend_to(&ran, count));
    TRY(vec_extend_to(group_of_lane, count));
    for (uint32_t i = 0; i < count; i++) {
        TRY(vec_push(&order, i));
        each_span (span, &lanes->list.items[i]) {
            bool is_wait =
                drawing->activity->legend.items[drawing->key_of_sample.items[span->sample]].is_wait;
            ran.items[i] += is_wait ? 0 : span->value;
        }
    }
    vec_sort_with(&order, compare_by_value, ran.items);
    /* One of a crowd of equals tells nothing by itself. */
    while (apart && apart < count &&
           ran.items[order.items[apart - 1]] <= 1.5 * ran.items[order.items[most_strips]])
        apart--;
    for (size_t i = 0; i < count; i++) {
        uint32_t name = 0;
        if (i >= apart)
            TRY(intern_string(&names, lanes->list.items[order.items[i]].comm, &name));
        group_of_lane->items[order.items[i]] =
            (uint32_t)(i < apart ? i : MIN(apart + name, most_strips - 1));
    }
    return NULL;
}

static sp_error *make_strips(struct drawing *drawing, size_t most_strips)
{
    struct activity *activity = drawing->activity;
    SCOPED_MEMORY id_vec strip_of_group = {0};
    TRY(group_lanes(drawing, most_strips, &drawing->strip_of_lane));
    TRY(ids_reset(&strip_of_group, drawing->lanes->list.count));
    for (size_t i = 0; i < drawing->lanes->list.count; i++) {
        const struct lane *lane = &drawing->lanes->list.items[i];
        uint32_t *id = &strip_of_group.items[drawing->strip_of_lane.items[i]];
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
        drawing->strip_of_lane.items[i] = *id;
    }
    return NULL;
}

/* By cell and key. */
struct amounts {
    struct int_map places;
    VEC(double) values;
};

static void amounts_free(struct amounts *amounts)
{
    int_map_free(&amounts->places);
    vec_free(&amounts->values);
}

static sp_error *add_span(const struct drawing *drawing, const struct span *span,
                          struct amounts *amounts)
{
    const struct activity *activity = drawing->activity;
    double from = (double)(span->start_us - activity->start_us) / activity->cell_us,
           to = from + (double)span->duration_us / activity->cell_us;
    size_t cell = MIN((size_t)from, activity->width - 1);
    do {
        double share =
            to > from ? (fmin(to, (double)cell + 1) - fmax(from, (double)cell)) / (to - from) : 1;
        uint64_t key = id_pair((uint32_t)cell, drawing->key_of_sample.items[span->sample]);
        size_t place = MIN(int_map_get(&amounts->places, key), amounts->values.count);
        TRY(int_map_put(&amounts->places, key, place));
        TRY(vec_extend_to(&amounts->values, place + 1));
        amounts->values.items[place] += share * span->value;
    } while (++cell < activity->width && (double)cell < to);
    return NULL;
}

static sp_error *fill_strip(struct drawing *drawing, uint32_t id)
{
    struct activity *activity = drawing->activity;
    struct strip *strip = &activity->strips.items[id];
    SCOPED(amounts_free) struct amounts amounts = {0};
    SCOPED_VEC(double) most = {0};
    for (size_t i = 0; i < drawing->lanes->list.count; i++)
        if (drawing->strip_of_lane.items[i] == id)
            each_span (span, &drawing->lanes->list.items[i])
                TRY(add_span(drawing, span, &amounts));
    TRY(arena_array(&activity->arena, strip->cells, activity->width));
    TRY(vec_extend_to(&most, activity->width));
    for (size_t i = 0; i < activity->width; i++)
        strip->cells[i] = (struct cell){NO_ID, 0};
    vec_each (entry, &amounts.places.entries) {
        uint32_t place = (uint32_t)(entry->key >> 32), key = (uint32_t)entry->key;
        double value = amounts.values.items[entry->value],
               /* Among folded threads, one that runs says more than all that wait. */
            claim = activity->legend.items[key].is_wait ? value / (double)strip->lane_count : value;
        strip->cells[place].value += value;
        strip->cells[place].key = claim >= most.items[place] ? key : strip->cells[place].key;
        most.items[place] = fmax(most.items[place], claim);
    }
    return NULL;
}

static sp_error *drop_undrawn_keys(struct activity *activity)
{
    SCOPED_MEMORY id_vec places = {0};
    uint32_t kept = 0;
    TRY(ids_reset(&places, activity->legend.count));
    vec_each (strip, &activity->strips)
        for (struct cell *cell = strip->cells; cell < strip->cells + activity->width; cell++)
            if (cell->key != NO_ID)
                places.items[cell->key] = 0;
    for (size_t key = 0; key < places.count; key++)
        if (places.items[key] != NO_ID)
            activity->legend.items[places.items[key] = kept++] = activity->legend.items[key];
    activity->legend.count = kept;
    vec_each (strip, &activity->strips)
        for (struct cell *cell = strip->cells; cell < strip->cells + activity->width; cell++)
            cell->key = cell->key == NO_ID ? NO_ID : places.items[cell->key];
    return NULL;
}

static size_t first_cell(const struct strip *strip)
{
    size_t cell = 0;
    while (strip->cells[cell].key == NO_ID)
        cell++;
    return cell;
}

/* Threads that start together, as on attaching, go by their ids. */
static int compare_strips(const void *left, const void *right)
{
    const struct strip *a = left, *b = right;
    size_t a_first = first_cell(a), b_first = first_cell(b);
    return 4 * COMPARE(a_first, b_first) + 2 * COMPARE(a->lane->tid, b->lane->tid) +
           COMPARE(a->lane, b->lane);
}

sp_error *activity_query(const struct stacks *stacks, const struct lanes *lanes, size_t width,
                         size_t most_strips, struct activity *activity)
{
    SCOPED(drawing_free) struct drawing drawing = {stacks, lanes, .activity = activity};
    activity->width = width;
    activity->start_us = lanes->start_us;
    activity->cell_us = (double)(lanes->end_us - lanes->start_us) / (double)width;
    TRY(make_legend(&drawing));
    TRY(make_strips(&drawing, most_strips));
    for (uint32_t i = 0; i < activity->strips.count; i++)
        TRY(fill_strip(&drawing, i));
    vec_sort(&activity->strips, compare_strips);
    return drop_undrawn_keys(activity);
}

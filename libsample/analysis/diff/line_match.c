#include "line_match.h"

#include "libsample/base/text.h"

#include <math.h>

#define GAP_COST 0.7
/* Lines are paired only within a band around the diagonal, so that the work stays linear. */
enum { USUAL_PAIRS = 1 << 22, LEAST_REACH = 512, MOST_PAIRS = 1 << 29 };

/* A sampled line of one side, with what can identify it when its number does not. */
struct seen_line {
    uint64_t line;
    const char *file, *text;
    uint64_t text_hash; /* without its indentation */
    int64_t offset;     /* from the function's start */
    double cost;        /* per run, with callees */
    uint64_t callees;   /* a Bloom filter */
};

typedef VEC(struct seen_line) seen_vec;

struct collection {
    id_vec places;           /* by function: its place among those wanted, or SP_NONE */
    VEC(seen_vec) seen;      /* at 2 * place + side */
    struct int_map index[2]; /* (place, line) -> a position in that */
};

static void collection_free(struct collection *collection)
{
    vec_free(&collection->places);
    vec_each (seen, &collection->seen)
        vec_free(seen);
    vec_free(&collection->seen);
    int_map_free(&collection->index[BASE]);
    int_map_free(&collection->index[NEW]);
}

static sp_error *note_frame(struct collection *collection, const struct compared_stack *stack,
                            size_t at)
{
    const struct stacks *stacks = &stack->entry->stacks;
    const struct frame *frame = &stacks->frames.items[stack->frames[at]];
    uint32_t place = collection->places.items[stack->functions[at]];
    if (place == SP_NONE || frame->line <= 0)
        return NULL;
    seen_vec *seen = &collection->seen.items[2 * (size_t)place + (size_t)stack->side];
    struct int_map *index = &collection->index[stack->side];
    uint64_t key = id_pair(place, (uint32_t)frame->line);
    uint32_t known = int_map_get(index, key);
    if (known >= seen->count) {
        known = (uint32_t)seen->count;
        TRY(int_map_put(index, key, known));
        TRY(vec_push(seen,
                     (struct seen_line){
                         .line = (uint64_t)frame->line,
                         .file = frame->file,
                         .offset = (int64_t)((uint64_t)frame->line -
                                             (uint64_t)stacks->rows.items[frame->row].line)}));
    }
    seen->items[known].cost += fabs(stack->growth);
    seen->items[known].callees |= at ? UINT64_C(1) << hash_int(stack->functions[at - 1]) % 64 : 0;
    return NULL;
}

static sp_error *note_stack(void *collection, const struct compared_stack *stack)
{
    for (size_t at = 0; at < stack->depth; at++)
        TRY(note_frame(collection, stack, at));
    return NULL;
}

static sp_error *read_texts(struct sources *sources, seen_vec *seen)
{
    vec_sort(seen, compare_leading_u64);
    vec_each (line, seen) {
        const struct source_text *source;
        TRY(sources_get(sources, line->file, &source));
        line->text = source->has_changed ? NULL : source_line(source, (int64_t)line->line);
        const char *words = skip_blanks(line->text ? line->text : "");
        line->text_hash = hash_bytes(words, strlen(words), 0);
    }
    return NULL;
}

static double pairing_cost(const struct seen_line *a, const struct seen_line *b)
{
    double moved = a->offset == b->offset ? 0 : 0.3;
    if (a->text && b->text)
        return a->text_hash == b->text_hash ? moved / 10 : 1.2 + moved;
    double unlike = a->callees & b->callees || (!a->callees && !b->callees) ? 0
                    : a->callees && b->callees                              ? 1.5
                                                                            : 0.4;
    return moved + unlike + 0.8 * fabs(a->cost - b->cost) / MAX(a->cost + b->cost, 1.0);
}

static sp_error *add_pair(struct line_match *match, uint32_t function, const struct seen_line *a,
                          const struct seen_line *b)
{
    const struct seen_line *shown = b ? b : a;
    if (!shown)
        return NULL;
    bool is_inferred = a && b && (!a->text || !b->text);
    match->is_inferred |= is_inferred;
    return vec_push(&match->lines,
                    (struct matched_line){function,
                                          shown->file,
                                          {a ? (int64_t)a->line : 0, b ? (int64_t)b->line : 0},
                                          shown->text ? shown->text : "",
                                          is_inferred});
}

enum step { STEP_BOTH, STEP_BASE, STEP_NEW };

/* Base line i can go with the new lines from i - before to i + after. */
struct band {
    size_t before, after, width;
};

static struct band band_of(size_t base, size_t new)
{
    size_t reach = MAX((size_t)LEAST_REACH, USUAL_PAIRS / 2 / (base + 1));
    struct band band = {.before = MIN(base, reach + base - MIN(base, new)),
                        .after = MIN(new, reach + new - MIN(base, new))};
    band.width = MIN(band.before + band.after, new) + 1;
    return band;
}

static size_t cell_of(struct band band, size_t i, size_t j)
{
    return i * band.width + j - (i - MIN(i, band.before));
}

/* For each cell, the first step of the cheapest pairing of what follows, as diff(1) finds it. */
static sp_error *find_steps(const seen_vec *base, const seen_vec *new, struct band band,
                            uint8_t *steps)
{
    SCOPED_MEMORY double *costs = NULL; /* of two rows, in turns */
    TRY(allocate(costs, 2 * (new->count + 1)));
    for (size_t i = base->count + 1; i-- > 0;) {
        double *row = costs + i % 2 * (new->count + 1), *next = costs + !(i % 2) * (new->count + 1);
        size_t last = MIN(i + band.after, new->count);
        for (size_t j = last + 1; j-- > i - MIN(i, band.before);) {
            bool has_base = i < base->count, has_new = j < new->count;
            double both = has_base && has_new
                              ? next[j + 1] + pairing_cost(&base->items[i], &new->items[j])
                              : INFINITY,
                   only_base = has_base && j + band.before > i ? next[j] + GAP_COST : INFINITY,
                   only_new = j < last ? row[j + 1] + GAP_COST : INFINITY;
            double gap = MIN(only_base, only_new);
            row[j] = has_base || has_new ? MIN(both, gap) : 0;
            steps[cell_of(band, i, j)] = both <= gap + 1e-9      ? STEP_BOTH
                                         : only_base <= only_new ? STEP_BASE
                                                                 : STEP_NEW;
        }
    }
    return NULL;
}

static sp_error *pair_lines(struct line_match *match, uint32_t function, const char *name,
                            const seen_vec *base, const seen_vec *new)
{
    SCOPED_MEMORY uint8_t *steps = NULL;
    struct band band = band_of(base->count, new->count);
    if ((base->count + 1) * band.width > MOST_PAIRS)
        return error_limit("%s has too many lines to match", name);
    TRY(allocate(steps, (base->count + 1) * band.width));
    TRY(find_steps(base, new, band, steps));
    for (size_t i = 0, j = 0; i < base->count || j < new->count;) {
        enum step step = steps[cell_of(band, i, j)];
        TRY(add_pair(match, function, step == STEP_NEW ? NULL : &base->items[i],
                     step == STEP_BASE ? NULL : &new->items[j]));
        i += step != STEP_NEW;
        j += step != STEP_BASE;
    }
    return NULL;
}

sp_error *lines_match(struct line_match *match, const struct comparison *comparison,
                      const id_vec *functions, const struct source_paths *paths)
{
    SCOPED(collection_free) struct collection collection = {0};
    for (int side = BASE; side <= NEW; side++)
        match->sources[side] = (struct sources){
            .profile = comparison->sides[side].profiles.items[0].profile, .paths = paths};
    TRY(ids_reset(&collection.places, comparison->functions.count));
    TRY(vec_extend_to(&collection.seen, 2 * functions->count));
    for (uint32_t place = 0; place < functions->count; place++)
        collection.places.items[functions->items[place]] = place;
    TRY(comparison_each_stack(comparison, note_stack, &collection));
    for (size_t place = 0; place < functions->count; place++) {
        uint32_t function = functions->items[place];
        seen_vec *seen = &collection.seen.items[2 * place];
        TRY(read_texts(&match->sources[BASE], &seen[BASE]));
        TRY(read_texts(&match->sources[NEW], &seen[NEW]));
        TRY(pair_lines(match, function, comparison->functions.items[function].row.name, &seen[BASE],
                       &seen[NEW]));
    }
    return NULL;
}

void line_match_free(struct line_match *match)
{
    vec_free(&match->lines);
    sources_free(&match->sources[BASE]);
    sources_free(&match->sources[NEW]);
}

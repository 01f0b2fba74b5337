#include "line_match.h"

#include "libsample/base/text.h"

#include <math.h>

/* Edit costs. Two lines are paired when that costs less than two gaps. */
#define GAP_COST 0.7
#define SHIFT_COST 0.3      /* another offset in the function; a tenth of it if the text is equal */
#define OTHER_TEXT_COST 1.2 /* an edited line still pairs, unless it also shifted */
#define OTHER_CALLEES_COST 1.5 /* without text, lines with disjoint callees never pair */
#define ONE_CALLS_COST 0.4     /* only one of the lines has callees */
#define OTHER_VALUE_COST 0.8   /* times the relative difference in sampled cost */
/* Lines are paired only within a band around the diagonal, which keeps the work linear. */
enum { TARGET_PAIRS = 1 << 22, MIN_REACH = 512, MAX_PAIRS = 1 << 29 };

/* A sampled line, with the features that identify it when its number changes. */
struct sampled_line {
    uint64_t line;
    const char *file, *text;
    uint64_t text_hash; /* without its indentation */
    int64_t offset;     /* from the function's start */
    double cost;        /* inclusive, per run */
    uint64_t callees;   /* a Bloom filter */
};

typedef VEC(struct sampled_line) line_vec;

struct collection {
    id_vec slots;            /* by function: index among those requested, or SP_NONE */
    VEC(line_vec) lines;     /* at 2 * slot + side */
    struct int_map index[2]; /* (slot, line) -> index in `lines` */
};

static void collection_free(struct collection *collection)
{
    vec_free(&collection->slots);
    vec_each (lines, &collection->lines)
        vec_free(lines);
    vec_free(&collection->lines);
    int_map_free(&collection->index[BASE]);
    int_map_free(&collection->index[NEW]);
}

static sp_error *add_frame(struct collection *collection, const struct compared_stack *stack,
                           size_t at)
{
    const struct stacks *stacks = &stack->entry->stacks;
    const struct frame *frame = &stacks->frames.items[stack->frames[at]];
    uint32_t slot = collection->slots.items[stack->functions[at]];
    if (slot == SP_NONE || frame->line <= 0)
        return NULL;
    line_vec *lines = &collection->lines.items[2 * (size_t)slot + (size_t)stack->side];
    struct int_map *index = &collection->index[stack->side];
    uint64_t key = id_pair(slot, (uint32_t)frame->line);
    uint32_t position = int_map_get(index, key);
    if (position >= lines->count) {
        position = (uint32_t)lines->count;
        TRY(int_map_put(index, key, position));
        uint64_t line = (uint64_t)frame->line,
                 start = (uint64_t)stacks->rows.items[frame->row].line;
        TRY(vec_push(lines,
                     (struct sampled_line){line, frame->file, .offset = (int64_t)(line - start)}));
    }
    lines->items[position].cost += fabs(stack->growth);
    lines->items[position].callees |=
        at ? UINT64_C(1) << hash_int(stack->functions[at - 1]) % 64 : 0;
    return NULL;
}

static sp_error *add_stack(void *collection, const struct compared_stack *stack)
{
    for (size_t at = 0; at < stack->depth; at++)
        TRY(add_frame(collection, stack, at));
    return NULL;
}

static sp_error *read_texts(struct sources *sources, line_vec *lines)
{
    vec_sort(lines, compare_leading_u64);
    vec_each (line, lines) {
        const struct source_text *source;
        TRY(sources_get(sources, line->file, &source));
        line->text = source->has_changed ? NULL : source_line(source, (int64_t)line->line);
        const char *code = skip_blanks(line->text ? line->text : "");
        line->text_hash = hash_bytes(code, strlen(code), 0);
    }
    return NULL;
}

static double pairing_cost(const struct sampled_line *a, const struct sampled_line *b)
{
    double shift = a->offset == b->offset ? 0 : SHIFT_COST;
    if (a->text && b->text)
        return a->text_hash == b->text_hash ? shift / 10 : OTHER_TEXT_COST + shift;
    double calls = a->callees & b->callees || (!a->callees && !b->callees) ? 0
                   : a->callees && b->callees                              ? OTHER_CALLEES_COST
                                                                           : ONE_CALLS_COST;
    return shift + calls + OTHER_VALUE_COST * fabs(a->cost - b->cost) / MAX(a->cost + b->cost, 1.0);
}

static sp_error *add_pair(struct line_match *match, uint32_t function, const struct sampled_line *a,
                          const struct sampled_line *b)
{
    const struct sampled_line *shown = b ? b : a;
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

/* Base line i can pair with new lines i - before to i + after. */
struct band {
    size_t before, after, width;
};

static struct band band_of(size_t base, size_t new)
{
    size_t reach = MAX((size_t)MIN_REACH, TARGET_PAIRS / 2 / (base + 1));
    struct band band = {.before = MIN(base, reach + base - MIN(base, new)),
                        .after = MIN(new, reach + new - MIN(base, new))};
    band.width = MIN(band.before + band.after, new) + 1;
    return band;
}

static size_t cell_of(struct band band, size_t i, size_t j)
{
    return i * band.width + j - (i - MIN(i, band.before));
}

/* Dynamic programming: stores in each cell the first step of the cheapest alignment of the rest. */
static sp_error *find_steps(const line_vec *base, const line_vec *new, struct band band,
                            uint8_t *steps)
{
    SCOPED_MEMORY double *costs = NULL; /* two rows, used alternately */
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
                            const line_vec *base, const line_vec *new)
{
    SCOPED_MEMORY uint8_t *steps = NULL;
    struct band band = band_of(base->count, new->count);
    if ((base->count + 1) * band.width > MAX_PAIRS)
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
    TRY(ids_reset(&collection.slots, comparison->functions.count));
    TRY(vec_extend_to(&collection.lines, 2 * functions->count));
    for (uint32_t slot = 0; slot < functions->count; slot++)
        collection.slots.items[functions->items[slot]] = slot;
    TRY(comparison_each_stack(comparison, add_stack, &collection));
    for (size_t slot = 0; slot < functions->count; slot++) {
        uint32_t function = functions->items[slot];
        line_vec *lines = &collection.lines.items[2 * slot];
        TRY(read_texts(&match->sources[BASE], &lines[BASE]));
        TRY(read_texts(&match->sources[NEW], &lines[NEW]));
        TRY(pair_lines(match, function, comparison->functions.items[function].row.name,
                       &lines[BASE], &lines[NEW]));
    }
    return NULL;
}

void line_match_free(struct line_match *match)
{
    vec_free(&match->lines);
    sources_free(&match->sources[BASE]);
    sources_free(&match->sources[NEW]);
}

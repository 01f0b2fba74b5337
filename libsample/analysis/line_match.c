#include "line_match.h"

#include "libsample/base/text.h"

#include <math.h>

#define GAP_COST 0.7
enum { MOST_PAIRS = 1 << 24 };

/* A sampled line of one side, with what can identify it when its number does not. */
struct seen_line {
    uint64_t line;
    const char *file, *text;
    int64_t offset;   /* from the function's start */
    double cost;      /* per run, with callees */
    uint64_t callees; /* a Bloom filter */
};

typedef VEC(struct seen_line) seen_vec;

static sp_error *note_frame(seen_vec *seen, struct int_map *index,
                            const struct compared_profile *entry, const id_vec *frames, size_t at,
                            double cost)
{
    const struct frame *frame = &entry->stacks.frames.items[frames->items[at]];
    uint32_t known = int_map_get(index, (uint64_t)frame->line);
    if (known >= seen->count) {
        known = (uint32_t)seen->count;
        TRY(int_map_put(index, (uint64_t)frame->line, known));
        TRY(vec_push(
            seen, (struct seen_line){
                      .line = (uint64_t)frame->line,
                      .file = frame->file,
                      .offset = (int64_t)((uint64_t)frame->line -
                                          (uint64_t)entry->stacks.rows.items[frame->row].line)}));
    }
    seen->items[known].cost += cost;
    seen->items[known].callees |=
        at ? UINT64_C(1) << hash_int(entry->functions.items[frames->items[at - 1]]) % 64 : 0;
    return NULL;
}

static sp_error *collect(const struct side *side, uint32_t function, struct sources *sources,
                         seen_vec *seen)
{
    SCOPED(int_map_free) struct int_map index = {0};
    SCOPED_MEMORY id_vec frames = {0};
    vec_each (entry, &side->profiles)
        for (size_t i = 0; i < entry->stacks.sample_count; i++) {
            sp_sample sample = stacks_sample(&entry->stacks, i);
            TRY(stacks_expand(&entry->stacks, &sample, &frames));
            for (size_t at = 0; at < frames.count; at++)
                if (entry->functions.items[frames.items[at]] == function &&
                    entry->stacks.frames.items[frames.items[at]].line > 0)
                    TRY(note_frame(seen, &index, entry, &frames, at,
                                   entry->scale *
                                       fabs((double)sample.values[entry->stacks.metric]) /
                                       side->shape.runs));
        }
    vec_sort(seen, compare_leading_u64);
    vec_each (line, seen) {
        const struct source_text *source;
        TRY(sources_get(sources, line->file, &source));
        line->text = source->has_changed ? NULL : source_line(source, (int64_t)line->line);
    }
    return NULL;
}

static double pairing_cost(const struct seen_line *a, const struct seen_line *b)
{
    double moved = a->offset == b->offset ? 0 : 0.3;
    if (a->text && b->text)
        return equal(skip_blanks(a->text), skip_blanks(b->text)) ? moved / 10 : 1.2 + moved;
    double unlike = a->callees & b->callees || (!a->callees && !b->callees) ? 0
                    : a->callees && b->callees                              ? 1.5
                                                                            : 0.4;
    return moved + unlike + 0.8 * fabs(a->cost - b->cost) / fmax(a->cost + b->cost, 1);
}

static sp_error *add_pair(struct line_match *match, uint32_t function, const struct seen_line *a,
                          const struct seen_line *b)
{
    const struct seen_line *shown = b ? b : a;
    if (!shown)
        return NULL;
    match->is_inferred |= a && b && (!a->text || !b->text);
    return vec_push(&match->lines,
                    (struct matched_line){function,
                                          shown->file,
                                          {a ? (int64_t)a->line : 0, b ? (int64_t)b->line : 0},
                                          shown->text ? shown->text : ""});
}

/* The cheapest pairing that keeps both sides in order, as diff(1) finds for text. */
sp_error *line_match_add(struct line_match *match, const struct comparison *comparison,
                         uint32_t function)
{
    SCOPED_MEMORY seen_vec base = {0};
    SCOPED_MEMORY seen_vec new = {0};
    SCOPED_MEMORY double *rest = NULL; /* the cost of matching what follows (i, j) */
    TRY(collect(&comparison->sides[BASE], function, &match->sources[BASE], &base));
    TRY(collect(&comparison->sides[NEW], function, &match->sources[NEW], &new));
    size_t width = new.count + 1;
    if ((base.count + 1) * width > MOST_PAIRS)
        return error_limit("%s has too many lines to match",
                           comparison->functions.items[function].row.name);
    TRY(allocate(rest, (base.count + 1) * width));
    for (size_t i = base.count + 1; i-- > 0;)
        for (size_t j = width; j-- > 0;) {
            double *cell = &rest[i * width + j];
            if (i == base.count || j == new.count)
                *cell = GAP_COST * (double)(base.count - i + new.count - j);
            else
                *cell = fmin(cell[width + 1] + pairing_cost(&base.items[i], &new.items[j]),
                             GAP_COST + fmin(cell[width], cell[1]));
        }
    for (size_t i = 0, j = 0; i < base.count || j < new.count;) {
        const double *cell = &rest[i * width + j];
        bool both_left = i < base.count && j < new.count;
        bool pairs = both_left &&
                     cell[width + 1] + pairing_cost(&base.items[i], &new.items[j]) <= *cell + 1e-9;
        bool takes_base = pairs || (both_left ? cell[width] <= cell[1] : i < base.count),
             takes_new = pairs || !takes_base;
        TRY(add_pair(match, function, takes_base ? &base.items[i] : NULL,
                     takes_new ? &new.items[j] : NULL));
        i += takes_base;
        j += takes_new;
    }
    return NULL;
}

void line_match_free(struct line_match *match)
{
    vec_free(&match->lines);
    sources_free(&match->sources[BASE]);
    sources_free(&match->sources[NEW]);
}

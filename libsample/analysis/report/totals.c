#include "totals.h"

#include "libsample/analysis/select/pattern.h"

sp_error *totals_by_key(const struct stacks *stacks, const uint32_t *keys, size_t key_count,
                        const bool *is_excluded, total_vec *totals)
{
    SCOPED(accumulator_free) struct accumulator accumulator = {0};
    TRY(accumulator_start(&accumulator, stacks, keys, key_count));
    for (uint32_t i = 0; i < stacks->sample_count; i++)
        if (!is_excluded || !is_excluded[i])
            accumulator_add(&accumulator, i);
    TRY(vec_extend_to(totals, key_count));
    for (size_t key = 0; key < key_count; key++)
        accumulator_take(&accumulator, key, &totals->items[key]);
    return NULL;
}

sp_error *totals_by_row_without(const struct stacks *stacks, const bool *is_excluded,
                                total_vec *totals)
{
    SCOPED_MEMORY id_vec keys = {0};
    TRY(vec_extend_to(&keys, stacks->frames.count));
    for (size_t i = 0; i < keys.count; i++)
        keys.items[i] = stacks->frames.items[i].row;
    return totals_by_key(stacks, keys.items, stacks->rows.count, is_excluded, totals);
}

struct ranking {
    const struct stacks *stacks;
    const struct total *totals;
    bool by_inclusive;
};

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct ranking *ranking = context;
    uint32_t i = *(const uint32_t *)left, j = *(const uint32_t *)right;
    const struct total *a = &ranking->totals[i], *b = &ranking->totals[j];
    int by_self = COMPARE(llabs(b->self), llabs(a->self)),
        by_inclusive = COMPARE(llabs(b->inclusive), llabs(a->inclusive));
    int order = ranking->by_inclusive ? 2 * by_inclusive + by_self : 2 * by_self + by_inclusive;
    order = order ? order
                  : strcmp(row_plain_name(&ranking->stacks->rows.items[i]),
                           row_plain_name(&ranking->stacks->rows.items[j]));
    return order ? order : COMPARE(i, j);
}

/* A partial sort: moves the top `limit` rows to the front, in order. */
static void select_first(id_vec *order, size_t limit, struct ranking *ranking)
{
    uint32_t *rows = order->items;
    qsort_r(rows, limit, sizeof *rows, compare_rows, ranking);
    for (size_t i = limit; i < order->count; i++) {
        uint32_t row = rows[i];
        if (compare_rows(&row, &rows[limit - 1], ranking) > 0)
            continue;
        rows[i] = rows[limit - 1];
        size_t at = limit - 1;
        for (; at && compare_rows(&row, &rows[at - 1], ranking) < 0; at--)
            rows[at] = rows[at - 1];
        rows[at] = row;
    }
}

sp_error *rank_rows(const struct stacks *stacks, const struct total *totals, bool by_inclusive,
                    size_t limit, id_vec *order)
{
    enum { MAX_INSERTION_LIMIT = 100 }; /* select_first() costs up to `limit` moves per row */
    for (uint32_t row = 0; row < stacks->rows.count; row++)
        if (totals[row].self || totals[row].inclusive)
            TRY(vec_push(order, row));
    struct ranking ranking = {stacks, totals, by_inclusive};
    if (limit && limit <= MAX_INSERTION_LIMIT && limit < order->count)
        select_first(order, limit, &ranking);
    else
        vec_sort_with(order, compare_rows, &ranking);
    return NULL;
}

sp_error *rank_matching_rows(const struct stacks *stacks, const char *regex,
                             const struct total *totals, id_vec *rows)
{
    SCOPED(pattern_free) struct pattern pattern = {0};
    TRY(pattern_compile(&pattern, regex));
    TRY(rank_rows(stacks, totals, true, 0, rows));
    size_t kept = 0;
    vec_each (row, rows)
        if (pattern_matches_row(&pattern, &stacks->rows.items[*row]))
            rows->items[kept++] = *row;
    rows->count = kept;
    TRY(pattern_check(&pattern));
    return kept ? NULL : error_no_match(regex, &stacks->selection);
}

static int compare_lines(const void *left, const void *right)
{
    const struct line_total *a = left, *b = right;
    int order = a->row != b->row ? COMPARE(a->row, b->row) : strcmp(a->file, b->file);
    return order ? order : COMPARE(a->line, b->line);
}

sp_error *totals_by_line_of(const struct stacks *stacks, uint32_t row, line_total_vec *lines)
{
    SCOPED(interner_free) struct interner distinct = {0};
    SCOPED_MEMORY id_vec keys = {0};
    SCOPED_MEMORY total_vec totals = {0};
    TRY(vec_extend_to(&keys, stacks->frames.count));
    for (size_t i = 0; i < stacks->frames.count; i++) {
        static const struct frame other = {.row = NO_ID};
        const struct frame *frame = &stacks->frames.items[i];
        frame = row == NO_ID || row == frame->row ? frame : &other;
        uint64_t key[] = {frame->row, (uintptr_t)frame->file, (uint64_t)frame->line};
        TRY(intern(&distinct, key, sizeof key, &keys.items[i]));
        if (keys.items[i] == lines->count)
            TRY(vec_push(lines, (struct line_total){
                                    .row = frame->row, .file = frame->file, .line = frame->line}));
    }
    TRY(totals_by_key(stacks, keys.items, lines->count, NULL, &totals));
    lines->count = 0;
    for (size_t i = 0; i < totals.count; i++) {
        lines->items[i].total = totals.items[i];
        if (lines->items[i].row != NO_ID && (totals.items[i].self || totals.items[i].inclusive))
            lines->items[lines->count++] = lines->items[i];
    }
    vec_sort(lines, compare_lines);
    return NULL;
}

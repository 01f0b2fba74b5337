/* Self and inclusive totals. A sample counts once per row, even under recursion. */
#pragma once

#include "accumulator.h"

typedef VEC(struct total) total_vec;

/* One total for each row. `is_excluded` is by sample, or NULL. */
MUST_USE sp_error *totals_by_row_without(const struct stacks *stacks, const bool *is_excluded,
                                         total_vec *totals);
#define totals_by_row(stacks, totals) totals_by_row_without(stacks, NULL, totals)
/* One total for each key; see accumulator_start(). */
MUST_USE sp_error *totals_by_key(const struct stacks *stacks, const uint32_t *keys,
                                 size_t key_count, const bool *is_excluded, total_vec *totals);
/* The rows with a nonzero value, largest first. With a `limit`, only that many are sorted. */
MUST_USE sp_error *rank_rows(const struct stacks *stacks, const struct total *totals,
                             bool by_inclusive, size_t limit, id_vec *order);

/* The rows that match, by inclusive value. Fails if there is none. */
MUST_USE sp_error *rank_matching_rows(const struct stacks *stacks, const char *regex,
                                      const struct total *totals, id_vec *rows);

/* One source line of one function. */
struct line_total {
    uint32_t row;
    const char *file;
    int64_t line;
    struct total total;
};

typedef VEC(struct line_total) line_total_vec;

/* The nonzero lines of `row`, or of all rows for NO_ID; sorted by row, file and line. */
MUST_USE sp_error *totals_by_line_of(const struct stacks *stacks, uint32_t row,
                                     line_total_vec *lines);
#define totals_by_line(stacks, lines) totals_by_line_of(stacks, NO_ID, lines)

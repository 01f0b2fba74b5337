/* Self and inclusive totals. A sample counts once towards a row, however often the row recurs. */
#pragma once

#include "stacks.h"

struct total {
    int64_t self;
    double self_variance;
    size_t last_sample; /* one more than the index of the last sample that was counted */
    int64_t inclusive;
    double inclusive_variance;
};

typedef VEC(struct total) total_vec;

/* One total for each row. `is_left_out` is by sample, or NULL. */
MUST_USE sp_error *totals_by_row_without(const struct stacks *stacks, const bool *is_left_out,
                                         total_vec *totals);
#define totals_by_row(stacks, totals) totals_by_row_without(stacks, NULL, totals)
/* Adds one sample to the totals of `keys`, which has one entry for each frame of `stacks`. */
void totals_add_sample(const struct stacks *stacks, size_t index, const uint32_t *keys,
                       struct total *totals);
/* Each frame's row, as keys for totals_add_sample(). */
MUST_USE sp_error *row_keys(const struct stacks *stacks, id_vec *keys);
/* The rows that have a value, the largest first; with a `limit`, only that many are in order. */
MUST_USE sp_error *rank_rows(const struct stacks *stacks, const struct total *totals,
                             bool by_inclusive, size_t limit, id_vec *order);

/* The rows that match, by inclusive value. It is an error if there is none. */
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

/* A row's lines that have a value, or with NO_ID those of all; by row, then file, then line. */
MUST_USE sp_error *totals_by_line_of(const struct stacks *stacks, uint32_t row,
                                     line_total_vec *lines);
#define totals_by_line(stacks, lines) totals_by_line_of(stacks, NO_ID, lines)

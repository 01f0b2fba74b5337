/* One thread's functions, frames and stacks, as the Firefox Profiler's processed format has them.
 */
#pragma once

#include "libsample/analysis/report/prefix_tree.h"
#include "libsample/analysis/select/ownership.h"

#include <stdio.h>

/* In the order of `meta.categories`. */
enum category {
    CATEGORY_UNSEEN,
    CATEGORY_OWN,
    CATEGORY_LIBRARY,
    CATEGORY_KERNEL,
    CATEGORY_WAITING,
    CATEGORY_RUNNABLE,
};

/* What all threads share. */
struct firefox_code {
    const struct stacks *stacks;
    id_vec category_of_row, library_of_row;
    struct interner libraries;
};

/* Each interner's keys are a table's rows, as arrays of int64_t with -1 for null. */
struct firefox_tables {
    const struct firefox_code *code;
    struct interner strings, resources, functions, frames;
    struct prefix_tree stacks; /* of frames */
    struct int_map function_of_row, stack_of_sample;
    struct int_map frame_of_position; /* and category */
    id_vec positions, path;
};

MUST_USE sp_error *firefox_code_start(struct firefox_code *code, const struct stacks *stacks);
void firefox_code_free(struct firefox_code *code);
void firefox_write_libraries(const struct firefox_code *code, FILE *stream);

/* CATEGORY_WAITING or CATEGORY_RUNNABLE, or else `running`. */
enum category category_of_state(const struct stacks *stacks, uint32_t sample,
                                enum category running);
MUST_USE sp_error *firefox_add_stack(struct firefox_tables *tables, uint32_t sample, uint32_t *id);
void firefox_write_tables(const struct firefox_tables *tables, FILE *stream);
void firefox_tables_free(struct firefox_tables *tables);

/* Writes `"key": [...], `, with the same text for each of `count` rows. */
void put_constant_column(FILE *stream, const char *key, const char *text, size_t count);

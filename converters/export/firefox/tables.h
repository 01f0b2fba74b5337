/* One thread's function, frame and stack tables in the Firefox Profiler's processed format. */
#pragma once

#include "libsample/analysis/report/prefix_tree.h"
#include "libsample/analysis/select/ownership.h"

#include <stdio.h>

/* In the order of `meta.categories`. */
enum category {
    CATEGORY_OTHER,
    CATEGORY_USER,
    CATEGORY_LIBRARY,
    CATEGORY_KERNEL,
    CATEGORY_WAITING,
    CATEGORY_RUNNABLE,
};

/* Shared by all threads. */
struct firefox_shared {
    const struct stacks *stacks;
    id_vec category_of_row, library_of_row;
    struct interner libraries;
};

/* Each interner's keys are a table's rows, as arrays of int64_t with -1 for null. */
struct firefox_tables {
    const struct firefox_shared *shared;
    struct interner strings, resources, functions, frames;
    struct prefix_tree stacks; /* of frames */
    struct int_map function_of_row, stack_of_sample;
    struct int_map frame_of_position; /* keyed by (position, category) */
    id_vec positions, path;
};

MUST_USE sp_error *firefox_shared_init(struct firefox_shared *shared, const struct stacks *stacks);
void firefox_shared_free(struct firefox_shared *shared);
void firefox_write_libraries(const struct firefox_shared *shared, FILE *stream);

/* The category of the sample's wait, or `running` if the sample is on a CPU. */
enum category category_of_state(const struct stacks *stacks, uint32_t sample,
                                enum category running);
MUST_USE sp_error *firefox_add_stack(struct firefox_tables *tables, uint32_t sample, uint32_t *id);
void firefox_write_tables(const struct firefox_tables *tables, FILE *stream);
void firefox_tables_free(struct firefox_tables *tables);

/* Writes `"key": [...], `, with the same text for each of `count` rows. */
void put_constant_column(FILE *stream, const char *key, const char *text, size_t count);

/*
 * sprep prints one view of a profile. main.c loads the inputs, applies the filters, and calls one
 * show_*() function, each of which has its own file. A view runs a query from libsample/analysis,
 * calls report_begin(), and writes a table or JSON or CSV records. Warnings collect in the view,
 * and are printed last.
 *
 * Nothing is written before report_begin(), so a bad request gives only an error. Text may leave
 * rows out, and then says so in a footer; JSON and CSV have every row unless -n is given.
 */
#pragma once

#include "libsample/analysis/report/totals.h"
#include "libsample/analysis/report/view.h"
#include "libsample/analysis/timeline/activity.h"
#include "tools/common/load.h"
#include "tools/common/records.h"
#include "tools/common/table.h"

/* Every view's rows start with these fields. */
#define ROW_KEYS "name,file,library,self,inclusive"

struct report {
    const struct load_options *load;
    struct view view;
    struct terminal terminal;
    int format;
    uint64_t rows;
};

/* Writes the title, or the start of the JSON object. */
void report_begin(const struct report *report);
/* How many rows to show: -n, or else `default_rows` in text and all otherwise. */
size_t report_limit(const struct report *report, size_t default_rows);
/* How many cells of a timeline fit beside `margin` columns. */
size_t report_cells(const struct report *report, size_t margin);
struct records report_records(const struct report *report, const char *keys);
void record_row(struct records *records, const struct row *row, const char *file, int64_t self,
                int64_t inclusive);
/* The start and duration of `count` cells. */
void record_cells(struct records *records, const struct activity *activity, size_t first,
                  size_t count);
void report_function_heading(const struct report *report, uint32_t row, const struct total *total);
/* The footer "N more WHAT; -n 0 shows all.", in text and if `count` is not 0. */
void report_more(const struct report *report, size_t count, const char *what);

MUST_USE sp_error *show_flat(struct report *report, bool by_inclusive,
                             const struct view_options *options);
/* With no pattern, shows the hottest functions. */
MUST_USE sp_error *show_source(struct report *report, const char *regex);
MUST_USE sp_error *show_assembly(struct report *report, const char *regex);
MUST_USE sp_error *show_callers(struct report *report, const char *regex);
MUST_USE sp_error *show_tree(struct report *report, bool inverted);
/* The granularity must be BY_LINE. */
MUST_USE sp_error *show_traces(struct report *report, bool at_random);
MUST_USE sp_error *show_by_label(struct report *report, const char *key);
MUST_USE sp_error *show_info(struct report *report);
MUST_USE sp_error *show_timeline(struct report *report);
MUST_USE sp_error *show_bursts(struct report *report);
MUST_USE sp_error *mention_large_burst(struct report *report);
MUST_USE sp_error *show_locks(struct report *report, const struct view_options *options);
MUST_USE sp_error *show_growth(struct report *report, const struct view_options *options);

/*
 * spdiff compares two sets of runs. libsample/analysis/diff/comparison.h describes the analysis.
 *
 * main.c loads both sides, or has runner.c record them (--run), and stores the options and results
 * in one `struct diff`. With --until-sure it repeats the analysis on more runs until the gate is
 * final. summary.c words the findings once for all formats; sheet.c arranges them for text,
 * Markdown and the page, and data.c writes JSON, CSV, pprof and HTML. The gate sets the exit
 * status.
 */
#pragma once

#include "libsample/analysis/diff/compare.h"
#include "libsample/analysis/diff/gate.h"
#include "libsample/analysis/diff/line_changes.h"
#include "tools/common/load.h"
#include "tools/views/changes.h"

enum diff_format { DIFF_TEXT, DIFF_JSON, DIFF_CSV, DIFF_MARKDOWN, DIFF_PPROF, DIFF_HTML };

struct diff {
    const char *names[2]; /* display names of the sides */
    bool inclusive;
    int format;
    uint64_t rows;
    double fail_above; /* NAN for no gate */
    int gated;         /* 0 for the usual headline; else 1 for MEASURE_CALLS, and so on */

    profile_vec profiles[2]; /* owned */
    struct comparison comparison;
    struct warnings warnings;
    struct function_changes by_function;
    struct line_changes by_line; /* with --source */
    regression_vec regressions;
    struct gate gate;
};

static inline bool has_gate(const struct diff *diff)
{
    return !isnan(diff->fail_above);
}

static inline const struct row *row_of(const struct diff *diff, uint32_t function)
{
    return &diff->comparison.functions.items[function].row;
}

/* `width` is in characters, or SIZE_MAX. */
MUST_USE sp_error *fill_diff_sheet(const struct diff *diff, size_t width, struct sheet *sheet);
/* JSON or CSV. */
void write_diff_data(const struct diff *diff, FILE *stream);
MUST_USE sp_error *write_diff_profile(const struct diff *diff, const char *path);
MUST_USE sp_error *write_diff_page(struct diff *diff, const struct view_options *options,
                                   const struct load_options *load, bool has_source,
                                   const char *path);

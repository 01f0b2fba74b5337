/* What spdiff's parts share. */
#pragma once

#include "libsample/analysis/diff/gate.h"
#include "libsample/analysis/diff/line_changes.h"
#include "tools/common/load.h"
#include "tools/common/table.h"

enum diff_format { DIFF_TEXT, DIFF_JSON, DIFF_CSV, DIFF_MARKDOWN, DIFF_PPROF, DIFF_HTML };

struct diff {
    const char *names[2]; /* of the sides, as reports show them */
    bool inclusive;
    int format;
    uint64_t rows;
    double fail_above; /* NAN for no gate */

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

/* "added", "removed" or "". */
const char *diff_presence(const struct diff *diff, uint32_t function);

/* text.c: for a terminal, or as Markdown. */
MUST_USE sp_error *write_for_people(const struct diff *diff, FILE *stream);
/* data.c */
void write_for_programs(const struct diff *diff, FILE *stream);
MUST_USE sp_error *write_diff_profile(const struct diff *diff, const char *path);
/* With no `sources`, the page has no source code. */
MUST_USE sp_error *write_diff_page(struct diff *diff, const struct view_options *options,
                                   const struct source_paths *sources, const char *path);

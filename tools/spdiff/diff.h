/* What spdiff's parts share. */
#pragma once

#include "libsample/analysis/line_match.h"
#include "tools/common/table.h"
#include "tools/common/view.h"

enum diff_format { DIFF_TEXT, DIFF_JSON, DIFF_CSV, DIFF_MARKDOWN, DIFF_PPROF, DIFF_HTML };

struct diff {
    const char *names[2];
    bool inclusive;
    int format;
    uint64_t rows;
    struct comparison comparison;
    struct warnings warnings;
    change_vec changes; /* by function, and then the total's */
    id_vec order;       /* real changes first, each kind by size */
    size_t real_count;
    struct line_match lines; /* with --source */
    change_vec line_changes;
};

static inline const struct change *diff_total(const struct diff *diff)
{
    return vec_last(&diff->changes);
}

/* "added", "removed" or "". */
const char *diff_presence(const struct diff *diff, uint32_t function);

/* "CPU time per run: 1.00 s to 1.25 s, an increase (...)". */
void describe_total(const struct diff *diff, struct text *line);
/* compare.c: with a `source` pattern, also the lines of the functions that match. */
MUST_USE sp_error *compare_sides(struct diff *diff, const struct view_options *view,
                                 const char *source, const struct load_options *load);

/* text.c: for a terminal, or as Markdown. */
MUST_USE sp_error *write_for_people(const struct diff *diff, FILE *stream);
/* data.c */
void write_for_programs(const struct diff *diff, FILE *stream);
/* With no `sources`, the page has no source code. */
MUST_USE sp_error *write_diff_page(struct diff *diff, const struct source_paths *sources,
                                   const char *path);
MUST_USE sp_error *write_diff_profile(const struct diff *diff, const char *path);

struct run_request {
    uint64_t repeat, rate;
    bool wall;
    const char *keep;
};

/* runs.c: records both commands, and adds their runs to the comparison. */
MUST_USE sp_error *record_sides(struct diff *diff, const struct run_request *request,
                                const struct load_options *load);

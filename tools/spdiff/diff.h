/* What spdiff's parts share. */
#pragma once

#include "libsample/analysis/line_changes.h"
#include "tools/common/load.h"
#include "tools/common/table.h"

enum diff_format { DIFF_TEXT, DIFF_JSON, DIFF_CSV, DIFF_MARKDOWN, DIFF_PPROF, DIFF_HTML };

struct diff {
    const char *names[2];
    bool inclusive;
    int format;
    uint64_t rows;
    profile_vec profiles[2]; /* owned */
    struct comparison comparison;
    struct warnings warnings;
    struct function_changes by_function;
    struct line_changes by_line; /* with --source */
};

static inline const struct change *diff_total(const struct diff *diff)
{
    return total_change(&diff->by_function);
}

/* "added", "removed" or "". */
const char *diff_presence(const struct diff *diff, uint32_t function);

/* "CPU time per run: 1.00 s to 1.25 s, an increase (...)". */
void describe_total(const struct diff *diff, struct text *line);

/* text.c: for a terminal, or as Markdown. */
MUST_USE sp_error *write_for_people(const struct diff *diff, FILE *stream);
/* data.c */
void write_for_programs(const struct diff *diff, FILE *stream);
/* With no `sources`, the page has no source code. */
MUST_USE sp_error *write_diff_page(struct diff *diff, const struct source_paths *sources,
                                   const char *path);

struct run_request {
    uint64_t repeat, rate;
    bool wall;
    const char *keep;
};

/* runs.c: records both commands, and adds their runs to the profiles. */
MUST_USE sp_error *record_sides(struct diff *diff, const struct run_request *request,
                                const struct load_options *load);

/*
 * Views, each defined once for every front end.
 *
 *   a view's file      its `struct view_kind`, which runs a query from libsample/analysis and fills
 *                      a sheet (sheet.h) with tables and sentences
 *   catalogue          lists the views, and derives their command-line flags
 *   print, data        render a sheet as text or Markdown, and as JSON or CSV
 *   spview, tools/web  render it on a screen, and in the page
 *
 * To add a view, write its file and list it in catalogue.c. Every front end then offers it.
 *
 * A view does not know its front end, only the medium. For people it may leave rows out, and then
 * says so; JSON and CSV have every row unless -n is given. A view fails before it adds its first
 * row, so a bad request gives only an error.
 */
#pragma once

#include "sheet.h"

#include "libsample/analysis/report/totals.h"
#include "libsample/analysis/report/view.h"
#include "libsample/analysis/select/units.h"
#include "tools/common/load.h"

enum { DEFAULT_ROWS = 25 }; /* about one screen */

struct cost_history;
struct report;

enum view_argument { TAKES_NOTHING, TAKES_FUNCTIONS, MAY_TAKE_FUNCTIONS, TAKES_LABEL };

struct view_kind {
    const char *name;  /* in --NAME and #view=NAME */
    const char *title; /* in menus */
    const char *help;
    sp_error *(*fill)(struct report *report);
    /* The rest may be 0. */
    enum view_argument argument;
    char key; /* in spview */
    /* The metric to show instead of the current one, unless the user asks for that. */
    const char *(*metric_for)(const char *current);
    enum granularity granularity;
    bool needs_times;
    bool is_on_clock;        /* it takes any files as intervals */
    bool covers_all_metrics; /* it explains those that it shows, and the page needs only one copy */
    /* Explains why the view does not apply. */
    sp_error *(*check)(const struct stacks *stacks);
};

static inline bool needs_argument(const struct view_kind *kind)
{
    return kind->argument == TAKES_FUNCTIONS || kind->argument == TAKES_LABEL;
}

struct view_request {
    const struct view_kind *kind;
    const char *argument;
    int granularity;
    bool invert, random;
    uint64_t rows; /* -n: 0 for all, or ROWS_NOT_GIVEN */
};

enum medium { MEDIUM_TEXT, MEDIUM_DATA, MEDIUM_SCREEN, MEDIUM_PAGE };

/* The front end sets the members up to `width`, which are borrowed. */
struct report {
    struct view_request request;
    const struct view *view;
    const struct load_options *load;
    struct sources *sources;
    struct warnings *warnings; /* receives the view's own */
    enum medium medium;
    size_t width; /* in characters; SIZE_MAX if unlimited */

    /* If the front end has read one, and `view` is then only its outline; else NULL. */
    struct cost_history *history;

    struct sheet sheet;
    VEC(struct view *) other_views; /* which the sheet borrows from */
};

/* Like find_operands(), and sets how the files are to be summed for a view. */
MUST_USE sp_error *find_inputs_for_view(const struct command_line *line,
                                        const struct view_kind *kind, struct load_options *load,
                                        struct view_options *options);
/* For a front end in which other views can be chosen later. */
MUST_USE sp_error *warn_of_dropped_timeline(struct warnings *warnings,
                                            const struct load_options *load);
bool view_applies(const struct view_kind *kind, const struct stacks *stacks);
/* The view's own metric if the profile has it, or else NULL. */
const char *own_metric(const struct view_kind *kind, const sp_profile *profile,
                       const char *current);
/* Sets that, unless another was given. */
void prefer_metric(const struct view_kind *kind, const sp_profile *profile,
                   struct view_options *options);
int granularity_of(const struct view_request *request);
/* Opens a second view if `view` has another granularity than the request needs. */
MUST_USE sp_error *report_fill(struct report *report);
/* The sentences that belong under the title, whichever view is shown. */
void add_metric_notes(struct sheet *sheet, const struct stacks *stacks);
void report_free(struct report *report);

/* For the views. */

MUST_USE sp_error *report_open_view(struct report *report, const struct view_options *options,
                                    const struct view **view);
/* How many rows a list has; how many sections, such as functions; and how many rows each of those.
 */
size_t row_limit(const struct report *report, size_t default_rows);
size_t section_limit(const struct report *report, size_t default_sections);
size_t part_limit(const struct report *report, size_t default_rows);
/* Whether to leave out what a reader can do without, such as idle threads. */
bool wants_summary(const struct report *report);
/* How many cells of a chart fit beside `margin` columns. */
size_t chart_width(const struct report *report, size_t margin);

/* Starts a table of amounts in the metric of `stacks`. Further members may follow by name. */
#define begin_table(sheet, stacks, row_type, column_list, ...)                          \
    sheet_begin_table(sheet, (struct sheet_table){column_list, sizeof(struct row_type), \
                                                  .metric = (stacks)->type,             \
                                                  .whole = (stacks)->denominator, ##__VA_ARGS__})

void add_function_heading(struct report *report, uint32_t row, const struct total *total);

static inline enum style style_for_cost(const struct stacks *stacks, int64_t value)
{
    return style_for_share(stacks_percent(stacks, value));
}

/* --flat and --inclusive: one row for each function. */
#include "report.h"
#include "startup.h"

#include "libsample/analysis/report/flat.h"
#include "libsample/analysis/select/units.h"
#include "libsample/analysis/timeline/idle_threads.h"
#include "libsample/profile/conventions.h"

#include <math.h>

static void write_records(const struct report *report, const struct flat *flat, int granularity)
{
    const struct stacks *stacks = &report->view.stacks;
    struct records records = report_records(
        report, granularity == BY_ADDRESS ? ROW_KEYS ",line,self_error,inclusive_error,offset"
                                          : ROW_KEYS ",line,self_error,inclusive_error");
    double per_point = fabs((double)stacks->total) / 100;
    vec_each (total, &flat->rows) {
        const struct row *row = &stacks->rows.items[total->row];
        record_row(&records, row, row->file, total->self, total->inclusive);
        record_integer(&records, row->line);
        record_real(&records, round(per_point * total->self_error));
        record_real(&records, round(per_point * total->inclusive_error));
        if (granularity == BY_ADDRESS) {
            char offset[24];
            snprintf(offset, sizeof offset, "0x%" PRIx64, row->address);
            record_text(&records, offset);
        }
    }
}

static void add_share_with_error(struct table *table, const struct stacks *stacks, int64_t value,
                                 double error)
{
    table_share(table, stacks, value);
    if (value)
        table_cell(table, "%.1f", error);
    else
        table_name(table, 0, "");
}

static sp_error *write_table(const struct report *report, const struct flat *flat,
                             bool by_inclusive, int granularity)
{
    static const char *const subjects[] = {"Function", "Function", "File", "Library", "Function"};
    const struct stacks *stacks = &report->view.stacks;
    const char *error = stacks->precision == PRECISION_SAMPLED ? "+/-" : NULL;
    bool is_place = granularity == BY_LINE || granularity == BY_ADDRESS;
    const struct column columns[] = {
        {"Self", by_inclusive ? COLUMN_SECONDARY : COLUMN_NUMBER},
        {"share", by_inclusive ? COLUMN_SECONDARY : COLUMN_NUMBER},
        {error, COLUMN_DETAIL},
        {"Inclusive", by_inclusive ? COLUMN_NUMBER : COLUMN_SECONDARY},
        {"share", by_inclusive ? COLUMN_NUMBER : COLUMN_SECONDARY},
        {error, COLUMN_DETAIL},
        {granularity == BY_ADDRESS ? "Offset" : NULL, COLUMN_WORD},
        {subjects[granularity], COLUMN_NAME},
        {is_place || granularity == BY_FUNCTION ? "Where" : NULL,
         is_place ? COLUMN_WORD : COLUMN_OPTIONAL},
    };
    SCOPED_TABLE(table, columns);
    vec_each (total, &flat->rows) {
        const struct row *row = &stacks->rows.items[total->row];
        table_row(&table, style_for_share(stacks_percent(stacks, total->self)));
        add_share_with_error(&table, stacks, total->self, total->self_error);
        add_share_with_error(&table, stacks, total->inclusive, total->inclusive_error);
        table_cell(&table, "0x%" PRIx64, row->address);
        table_name(&table, 0, row->name);
        table_place(&table, row->file, row->line, row->library);
    }
    TRY(table_print(&table, &report->terminal));
    if (flat->rows.count && error)
        print_line(
            &report->terminal, STYLE_DIM,
            stacks->kind == METRIC_KIND_HEAP
                ? "+/- is the amount's sampling error, in percent of the total (95%% confidence)."
                : "+/- is the share's sampling error, in percentage points (95%% confidence).");
    return NULL;
}

static void write_idle_threads(const struct report *report, const struct idle_threads *idle)
{
    const struct stacks *stacks = &report->view.stacks;
    size_t column;
    if (idle->count)
        print_line(&report->terminal, STYLE_NONE,
                   "%s (%.1f%%) is in %zu idle thread%s (%s), left out above; -n 0 shows all.",
                   format_value((double)idle->total, stacks->type.unit).text,
                   stacks_percent(stacks, idle->total), idle->count, idle->count == 1 ? "" : "s",
                   text_string(&idle->names));
    if (stacks->kind == METRIC_KIND_WALL &&
        succeeded(sp_profile_find_metric(stacks->profile, METRIC_ELAPSED, &column)))
        print_line(
            &report->terminal, STYLE_DIM,
            "This is the sum of all threads; --metric elapsed shows what the run waited for.");
}

/* Cuts a table of all rows to its first `limit` that are not startup code. */
static sp_error *omit_startup(const struct stacks *stacks, size_t limit, struct flat *flat,
                              bool *has_omitted)
{
    SCOPED_MEMORY row_flags is_startup = {0};
    TRY(startup_rows_find(stacks, &is_startup));
    size_t listed = 0;
    vec_each (row, &flat->rows) {
        if (listed == limit) {
            flat->unlisted++;
            flat->unlisted_self += row->self;
        } else if (!is_startup.items[row->row]) {
            flat->rows.items[listed++] = *row;
        } else {
            *has_omitted = true;
        }
    }
    flat->rows.count = listed;
    return NULL;
}

sp_error *show_flat(struct report *report, bool by_inclusive, const struct view_options *options)
{
    int granularity = options->stacks.granularity;
    SCOPED(flat_free) struct flat flat = {0};
    SCOPED(idle_threads_free) struct idle_threads idle = {0};
    bool has_omitted = false;
    size_t limit = report_limit(report, DEFAULT_ROWS);
    bool is_summary = report->format == FORMAT_TEXT && report->rows,
         omits_startup =
             is_summary && by_inclusive && granularity != BY_FILE && granularity != BY_LIBRARY;
    if (is_summary && !filters_pick_samples(&options->filters))
        TRY(idle_threads_find(&report->view.stacks, &idle));
    TRY(flat_query_without(&report->view.stacks, idle.has_sample.items, by_inclusive,
                           omits_startup ? SIZE_MAX : limit, &flat));
    if (omits_startup)
        TRY(omit_startup(&report->view.stacks, limit, &flat, &has_omitted));
    report_begin(report);
    if (report->format != FORMAT_TEXT) {
        write_records(report, &flat, granularity);
        return NULL;
    }
    TRY(write_table(report, &flat, by_inclusive, granularity));
    if (flat.unlisted)
        print_line(&report->terminal, STYLE_DIM, "%zu more rows have %.1f%% self; -n 0 shows all.",
                   flat.unlisted, stacks_percent(&report->view.stacks, flat.unlisted_self));
    if (has_omitted)
        print_line(&report->terminal, STYLE_DIM,
                   "Process and thread startup code is left out; -n 0 shows all.");
    write_idle_threads(report, &idle);
    return NULL;
}

/* --flat and --inclusive: one row for each function. */
#include "report.h"

#include <math.h>

enum { USUAL_ROWS = 25 };

static double error_of(const struct stacks *stacks, int64_t value, double variance)
{
    return stacks->precision == PRECISION_SAMPLED ? stacks_share_error(stacks, value, variance)
           : stacks->precision == PRECISION_EXACT ? 0
                                                  : NAN;
}

static void write_records(const struct report *report, const struct total *totals,
                          const uint32_t *order, size_t count, int granularity)
{
    const struct stacks *stacks = &report->view.stacks;
    struct records records = report_records(
        report, granularity == BY_ADDRESS ? ROW_KEYS ",line,self_error,inclusive_error,offset"
                                          : ROW_KEYS ",line,self_error,inclusive_error");
    double per_point = fabs((double)stacks->total) / 100;
    for (size_t i = 0; i < count; i++) {
        const struct row *row = &stacks->rows.items[order[i]];
        const struct total *total = &totals[order[i]];
        record_row(&records, row, row->file, total->self, total->inclusive);
        record_integer(&records, row->line);
        record_real(&records,
                    round(per_point * error_of(stacks, total->self, total->self_variance)));
        record_real(&records, round(per_point *
                                    error_of(stacks, total->inclusive, total->inclusive_variance)));
        if (granularity == BY_ADDRESS) {
            char offset[24];
            snprintf(offset, sizeof offset, "0x%" PRIx64, row->address);
            record_text(&records, offset);
        }
    }
    records_end(&records);
}

static void add_share_with_error(struct table *table, const struct stacks *stacks, int64_t value,
                                 double variance)
{
    table_share(table, stacks, value);
    if (value)
        table_cell(table, "%.1f", error_of(stacks, value, variance));
    else
        table_name(table, 0, "");
}

static sp_error *write_table(const struct report *report, const struct total *totals,
                             const uint32_t *order, size_t count, int granularity)
{
    static const char *const subjects[] = {"Function", "Function", "File", "Library", "Function"};
    const struct stacks *stacks = &report->view.stacks;
    const char *error = stacks->precision == PRECISION_SAMPLED ? "+/-" : NULL;
    bool is_place = granularity == BY_LINE || granularity == BY_ADDRESS;
    const struct column columns[] = {
        {"In itself", COLUMN_NUMBER},
        {"share", COLUMN_NUMBER},
        {error, COLUMN_DETAIL},
        {"With callees", COLUMN_NUMBER},
        {"share", COLUMN_NUMBER},
        {error, COLUMN_DETAIL},
        {granularity == BY_ADDRESS ? "Offset" : NULL, COLUMN_WORD},
        {subjects[granularity], COLUMN_NAME},
        {is_place || granularity == BY_FUNCTION ? "Where" : NULL,
         is_place ? COLUMN_WORD : COLUMN_ASIDE},
    };
    SCOPED_TABLE(table, columns);
    for (size_t i = 0; i < count; i++) {
        const struct row *row = &stacks->rows.items[order[i]];
        const struct total *total = &totals[order[i]];
        table_row(&table, style_for_share(stacks_percent(stacks, total->self)));
        add_share_with_error(&table, stacks, total->self, total->self_variance);
        add_share_with_error(&table, stacks, total->inclusive, total->inclusive_variance);
        table_cell(&table, "0x%" PRIx64, row->address);
        table_name(&table, 0, row->name);
        table_place(&table, row->file, row->line, row->library);
    }
    TRY(table_print(&table, &report->terminal));
    if (count && error)
        print_line(&report->terminal, STYLE_DIM,
                   "+/- is the share's sampling error, in percentage points (95%% confidence).");
    return NULL;
}

sp_error *show_flat(struct report *report, bool by_inclusive, int granularity)
{
    SCOPED_MEMORY total_vec totals = {0};
    SCOPED_MEMORY id_vec order = {0};
    size_t limit = report_limit(report, USUAL_ROWS);
    TRY(totals_by_row(&report->view.stacks, &totals));
    TRY(rank_rows(&report->view.stacks, totals.items, by_inclusive, limit, &order));
    size_t shown = MIN(limit, order.count);
    report_begin(report);
    if (report->format != FORMAT_TEXT) {
        write_records(report, totals.items, order.items, shown, granularity);
        return NULL;
    }
    TRY(write_table(report, totals.items, order.items, shown, granularity));
    int64_t hidden = 0;
    for (size_t i = shown; i < order.count; i++)
        hidden += totals.items[order.items[i]].self;
    if (shown < order.count)
        print_line(&report->terminal, STYLE_DIM,
                   "%zu more rows have %.1f%% in themselves; -n 0 shows all.", order.count - shown,
                   stacks_percent(&report->view.stacks, hidden));
    return NULL;
}

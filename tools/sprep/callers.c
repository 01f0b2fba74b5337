/* --callers: who calls a function, and what it calls. */
#include "report.h"

#include "libsample/analysis/report/callers.h"

#include <math.h>

enum { DEFAULT_FUNCTIONS = 10, EDGES_SHOWN = 15 };

static void record_relation(struct records *records, const char *relation, const struct row *of,
                            const char *file, int64_t line, double calls)
{
    record_text(records, relation);
    record_text(records, row_data_name(of));
    record_text(records, file);
    record_integer(records, line);
    record_real(records, calls);
}

static void write_records(const struct report *report, const struct callers *all)
{
    const struct row *rows = report->view.stacks.rows.items;
    struct records records =
        report_records(report, ROW_KEYS ",relation,of,call_file,call_line,calls");
    vec_each (function, &all->functions) {
        const struct row *of = &rows[function->row];
        record_row(&records, of, of->file, function->total.self, function->total.inclusive);
        record_relation(&records, "self", of, "", 0, NAN);
        vec_each (neighbour, &function->neighbours) {
            const struct edge *edge = neighbour->edge;
            record_row(&records, &rows[neighbour->row], rows[neighbour->row].file, 0, edge->value);
            record_relation(&records, neighbour->is_caller ? "caller" : "callee", of, edge->file,
                            edge->line, all->counts_calls ? (double)edge->calls : NAN);
        }
    }
}

static sp_error *write_edges(const struct report *report, const struct callers *all,
                             const struct neighbourhood *function, bool callers)
{
    const struct column columns[] = {
        {"Inclusive", COLUMN_NUMBER},
        {"share", COLUMN_NUMBER},
        {all->counts_calls ? "Calls" : NULL, COLUMN_NUMBER},
        {callers ? "Called by" : "Calls to", COLUMN_NAME},
        {"At", COLUMN_WORD},
    };
    SCOPED_TABLE(table, columns);
    size_t count = 0, limit = report->rows ? EDGES_SHOWN : SIZE_MAX;
    vec_each (neighbour, &function->neighbours) {
        const struct edge *edge = neighbour->edge;
        if (neighbour->is_caller != callers || count++ >= limit)
            continue;
        table_row(&table, style_for_share(stacks_percent(&report->view.stacks, edge->value)));
        table_share(&table, &report->view.stacks, edge->value);
        table_cell(&table, "%.0" PRId64, edge->calls);
        table_name(&table, 0, report->view.stacks.rows.items[neighbour->row].name);
        table_place(&table, edge->file, edge->line,
                    report->view.stacks.rows.items[edge->caller].library);
    }
    TRY(table_print(&table, &report->terminal));
    report_more(report, count - MIN(count, limit), "");
    return NULL;
}

sp_error *show_callers(struct report *report, const char *regex)
{
    SCOPED(callers_free) struct callers all = {0};
    TRY(callers_query(&report->view.stacks, regex, report_limit(report, DEFAULT_FUNCTIONS), &all));
    report_begin(report);
    if (report->format != FORMAT_TEXT) {
        write_records(report, &all);
        return NULL;
    }
    vec_each (function, &all.functions) {
        report_function_heading(report, function->row, &function->total);
        TRY(write_edges(report, &all, function, true));
        TRY(write_edges(report, &all, function, false));
    }
    report_more(report, all.unlisted, " functions match");
    return NULL;
}

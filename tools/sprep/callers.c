/* --callers: who calls a function, and what it calls. */
#include "report.h"

#include "libsample/analysis/edges.h"

#include <math.h>

enum { USUAL_FUNCTIONS = 10, EDGES_SHOWN = 15 };

struct neighbours {
    struct report *report;
    total_vec totals;
    edge_vec edges; /* by value */
    bool counts_calls;
};

static void neighbours_free(struct neighbours *all)
{
    vec_free(&all->totals);
    vec_free(&all->edges);
}

static int compare_by_value(const void *left, const void *right)
{
    const struct edge *a = left, *b = right;
    return 8 * COMPARE(llabs(b->value), llabs(a->value)) + 4 * COMPARE(a->caller, b->caller) +
           2 * COMPARE(a->callee, b->callee) + COMPARE(a->line, b->line);
}

static void record_neighbour(const struct neighbours *all, struct records *records, uint32_t of,
                             const char *relation, const struct edge *edge)
{
    const struct row *rows = all->report->view.stacks.rows.items;
    const struct row *row = &rows[!edge                       ? of
                                  : equal(relation, "caller") ? edge->caller
                                                              : edge->callee];
    record_row(records, row, row->file, edge ? 0 : all->totals.items[of].self,
               edge ? edge->value : all->totals.items[of].inclusive);
    record_text(records, relation);
    record_text(records, rows[of].name);
    record_text(records, edge ? edge->file : "");
    record_integer(records, edge ? edge->line : 0);
    record_real(records, edge && all->counts_calls ? (double)edge->calls : NAN);
}

static sp_error *write_edges(const struct neighbours *all, uint32_t id, bool callers)
{
    const struct report *report = all->report;
    const struct column columns[] = {
        {"With callees", COLUMN_NUMBER},
        {"share", COLUMN_NUMBER},
        {all->counts_calls ? "Calls" : NULL, COLUMN_NUMBER},
        {callers ? "Called by" : "Calls to", COLUMN_NAME},
        {"At", COLUMN_WORD},
    };
    SCOPED_TABLE(table, columns);
    size_t count = 0, limit = report->rows ? EDGES_SHOWN : SIZE_MAX;
    vec_each (edge, &all->edges) {
        if ((callers ? edge->callee : edge->caller) != id || count++ >= limit)
            continue;
        table_row(&table, style_for_share(stacks_percent(&report->view.stacks, edge->value)));
        table_share(&table, &report->view.stacks, edge->value);
        table_cell(&table, "%.0" PRId64, edge->calls);
        table_name(&table, 0,
                   report->view.stacks.rows.items[callers ? edge->caller : edge->callee].name);
        table_place(&table, edge->file, edge->line,
                    report->view.stacks.rows.items[edge->caller].library);
    }
    TRY(table_print(&table, &report->terminal));
    if (count > limit)
        print_line(&report->terminal, STYLE_DIM, "%zu more; -n 0 shows all.", count - limit);
    return NULL;
}

sp_error *show_callers(struct report *report, const char *regex)
{
    SCOPED(neighbours_free) struct neighbours all = {.report = report};
    SCOPED_MEMORY id_vec chosen = {0};
    TRY(totals_by_row(&report->view.stacks, &all.totals));
    TRY(report_matching_rows(report, regex, all.totals.items, &chosen));
    TRY(edges_build(&report->view.stacks, &all.edges, &all.counts_calls));
    vec_sort(&all.edges, compare_by_value);
    size_t shown = MIN(chosen.count, report_limit(report, USUAL_FUNCTIONS));
    report_begin(report);
    if (report->format == FORMAT_TEXT) {
        for (size_t i = 0; i < shown; i++) {
            report_function_heading(report, chosen.items[i], &all.totals.items[chosen.items[i]]);
            TRY(write_edges(&all, chosen.items[i], true));
            TRY(write_edges(&all, chosen.items[i], false));
        }
        report_more_functions(report, chosen.count - shown);
        return NULL;
    }
    struct records records =
        report_records(report, ROW_KEYS ",relation,of,call_file,call_line,calls");
    for (size_t i = 0; i < shown; i++) {
        record_neighbour(&all, &records, chosen.items[i], "self", NULL);
        vec_each (edge, &all.edges) {
            if (edge->callee == chosen.items[i])
                record_neighbour(&all, &records, chosen.items[i], "caller", edge);
            if (edge->caller == chosen.items[i])
                record_neighbour(&all, &records, chosen.items[i], "callee", edge);
        }
    }
    records_end(&records);
    return NULL;
}

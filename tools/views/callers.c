/* --callers: who calls a function, and what it calls. */
#include "cells.h"
#include "live_tables.h"
#include "report.h"

#include "libsample/analysis/report/callers.h"

enum { DEFAULT_FUNCTIONS = 10, DEFAULT_EDGES = 15 };

/* The entry's place is the call site. */
struct edge_row {
    struct entry entry;
    const char *file, *relation, *of, *site;
    double calls;
};

static const struct field keys[] = {NAME_KEY,
                                    FIELD(edge_row, file),
                                    LIBRARY_KEY,
                                    FIELD(entry, self),
                                    FIELD(entry, inclusive),
                                    FIELD(edge_row, relation),
                                    FIELD(edge_row, of),
                                    NAMED_FIELD("call_file", entry, file),
                                    NAMED_FIELD("call_line", entry, line),
                                    FIELD(edge_row, calls)};

static const struct sheet_column columns[] = {
    COST_COLUMNS("Inclusive", COLUMN_NUMBER, COLUMN_NUMBER, inclusive),
    {"Calls", COLUMN_NUMBER, AS_COUNT, FIELD(edge_row, calls), .needs_values = true},
    NAME_COLUMN(NULL),
    {"At", COLUMN_WORD, AS_TEXT, .field = FIELD(edge_row, site)},
};

const struct column_list edge_columns = COLUMNS(columns);

static void add_edge(struct report *report, const struct callers *all, const struct row *of,
                     const struct neighbour *neighbour,
                     void (*add)(struct sheet *, const struct entry *))
{
    const struct stacks *stacks = &report->view->stacks;
    const struct edge *edge = neighbour->edge;
    const struct row *function = &stacks->rows.items[neighbour->row];
    SCOPED_TEXT site = {0};
    add_place(&site, edge->file, edge->line, stacks->rows.items[edge->caller].library);
    struct edge_row row = {{function, .file = edge->file, .line = edge->line,
                            .inclusive = edge->value, .style = style_for_cost(stacks, edge->value),
                            .is_line = true},
                           .file = function->file,
                           .relation = neighbour->is_caller ? "caller" : "callee",
                           .of = row_data_name(of),
                           .site = text_string(&site),
                           .calls = all->counts_calls ? (double)edge->calls : NAN};
    report->sheet.failed |= site.failed;
    add(&report->sheet, &row.entry);
}

static void show_edges(struct report *report, const struct callers *all,
                       const struct neighbourhood *function, bool are_callers)
{
    const struct stacks *stacks = &report->view->stacks;
    size_t count = 0, limit = part_limit(report, DEFAULT_EDGES);
    begin_table(&report->sheet, stacks, edge_row, edge_columns,
                .subject = are_callers ? CALLERS_SUBJECT : CALLEES_SUBJECT);
    vec_each (neighbour, &function->neighbours)
        if (neighbour->is_caller == are_callers && count++ < limit)
            add_edge(report, all, &stacks->rows.items[function->row], neighbour, sheet_show_row);
    sheet_more(&report->sheet, count - MIN(count, limit), "");
}

/* Scripts get one list: the function itself, then its callers and callees by cost. */
static void record_edges(struct report *report, const struct callers *all,
                         const struct neighbourhood *function)
{
    const struct row *of = &report->view->stacks.rows.items[function->row];
    struct edge_row own = {
        {of, .self = function->total.self, .inclusive = function->total.inclusive},
        of->file,
        "self",
        row_data_name(of),
        .calls = NAN};
    sheet_record_row(&report->sheet, &own.entry);
    vec_each (neighbour, &function->neighbours)
        add_edge(report, all, of, neighbour, sheet_record_row);
}

static sp_error *fill_callers(struct report *report)
{
    SCOPED(callers_free) struct callers all = {0};
    TRY(callers_query(&report->view->stacks, report->request.argument,
                      section_limit(report, DEFAULT_FUNCTIONS), &all));
    sheet_set_keys(&report->sheet, keys);
    vec_each (function, &all.functions) {
        add_function_heading(report, function->row, &function->total);
        show_edges(report, &all, function, true);
        show_edges(report, &all, function, false);
        record_edges(report, &all, function);
    }
    sheet_more(&report->sheet, all.unlisted, "functions match");
    return NULL;
}

const struct view_kind callers_view = {
    "callers",    "Callers",       "the callers and callees of the matching functions",
    fill_callers, TAKES_FUNCTIONS, .key = 'c'};

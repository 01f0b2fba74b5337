/* --tree: the call tree, without its small branches. */
#include "report.h"

#include "libsample/analysis/report/outline.h"

enum { DEFAULT_NODES = 60 };

static void write_records(const struct report *report, const struct outline *outline)
{
    struct records records = report_records(report, ROW_KEYS ",depth");
    vec_each (chain, &outline->chains)
        for (uint32_t i = 0; i < chain->calls.length; i++) {
            struct outline_row node = outline_row_at(chain, i);
            const struct row *row = &report->view.stacks.rows.items[node.row];
            record_row(&records, row, row->file, node.self, node.total);
            record_integer(&records, node.depth);
        }
}

/* `indents` are by depth. Only a fork indents, so that deep stacks stay on the page. */
static sp_error *add_row(struct table *table, const struct stacks *stacks, struct outline_row node,
                         bool inverted, id_vec *indents)
{
    uint32_t depth = node.depth;
    TRY(vec_extend_to(indents, depth + 1));
    if (depth)
        indents->items[depth] = indents->items[depth - 1] + (node.is_branch || depth == 1 ? 2 : 0);
    SCOPED_TEXT name = {0};
    text_printf(&name, "%s%s", node.is_branch ? "+ " : "", stacks->rows.items[node.row].name);
    int64_t self = !inverted ? node.self : depth ? 0 : node.total;
    table_row(table, style_for_share(stacks_percent(stacks, self)));
    table_share(table, stacks, node.total);
    table_share(table, stacks, node.self);
    table_name(table, indents->items[depth] - (node.is_branch ? 2 : 0), text_string(&name));
    return NULL;
}

static sp_error *write_table(const struct report *report, const struct outline *outline,
                             bool inverted)
{
    const struct stacks *stacks = &report->view.stacks;
    const struct column columns[] = {
        {inverted ? "Through" : "Inclusive", COLUMN_NUMBER},
        {"share", COLUMN_NUMBER},
        {inverted ? NULL : "Self", COLUMN_DETAIL},
        {inverted ? NULL : "share", COLUMN_DETAIL},
        {inverted ? "Function, then its callers" : "Function", COLUMN_NAME}};
    SCOPED_TABLE(table, columns);
    SCOPED_MEMORY id_vec indents = {0};
    vec_each (chain, &outline->chains)
        for (uint32_t i = 0; i < chain->calls.length; i++)
            TRY(add_row(&table, stacks, outline_row_at(chain, i), inverted, &indents));
    TRY(table_print(&table, &report->terminal));
    print_line(&report->terminal, STYLE_DIM,
               "Each row %s the one above it; + starts one of several branches.",
               inverted ? "calls" : "is called by");
    if (outline->is_pruned)
        print_line(&report->terminal, STYLE_DIM,
                   "Branches under %.1f%% are left out; -n sets how many rows to show.",
                   stacks_percent(stacks, outline->threshold));
    return NULL;
}

sp_error *show_tree(struct report *report, bool inverted)
{
    SCOPED(outline_free) struct outline outline = {0};
    struct outline_request request = {.inverted = inverted,
                                      .limit = report_limit(report, DEFAULT_NODES),
                                      .is_overview = report->rows == ROWS_NOT_GIVEN &&
                                                     report->format == FORMAT_TEXT};
    TRY(outline_query(&report->view.stacks, request, &outline));
    report_begin(report);
    if (report->format == FORMAT_TEXT)
        return write_table(report, &outline, inverted);
    write_records(report, &outline);
    return NULL;
}

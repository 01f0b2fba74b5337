/* --tree: the call tree, without its small branches. */
#include "report.h"

#include "libsample/analysis/tree.h"

#include <math.h>

enum { USUAL_NODES = 60 };
#define SMALLEST_SHARE 0.005

static int compare_descending(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)b, *(const int64_t *)a);
}

/* The least total that a node needs for about `limit` of them to be shown. */
static sp_error *find_threshold(const struct report *report, const tree_vec *tree,
                                int64_t *threshold)
{
    SCOPED_VEC(int64_t) totals = {0};
    size_t limit = report_limit(report, USUAL_NODES);
    bool by_default = report->rows == ROWS_NOT_GIVEN && report->format == FORMAT_TEXT;
    *threshold =
        by_default ? (int64_t)(SMALLEST_SHARE * fabs((double)report->view.stacks.total)) : 0;
    /* By default a chain of single calls counts once, or a deep program's trunk would be all there
     * is. */
    for (size_t i = 1; i < tree->count; i++)
        if (!by_default || !tree->items[i].parent ||
            tree->items[i].total < tree->items[tree->items[i].parent].total / 10 * 9)
            TRY(vec_push(&totals, llabs(tree->items[i].total)));
    vec_sort(&totals, compare_descending);
    limit = by_default ? limit / 3 : limit;
    if (limit < totals.count)
        *threshold = MAX(*threshold, totals.items[limit - 1]);
    return NULL;
}

sp_error *show_tree(struct report *report, bool inverted)
{
    const struct column columns[] = {
        {inverted ? "Through" : "With callees", COLUMN_NUMBER},
        {"share", COLUMN_NUMBER},
        {inverted ? NULL : "In itself", COLUMN_DETAIL},
        {inverted ? NULL : "share", COLUMN_DETAIL},
        {inverted ? "Function, then its callers" : "Function", COLUMN_NAME}};
    SCOPED_TABLE(table, columns);
    SCOPED_MEMORY tree_vec tree = {0};
    SCOPED_MEMORY id_vec indents = {0};
    int64_t threshold;
    TRY(tree_build(&report->view.stacks, inverted, TREE_BY_COST, &tree));
    TRY(find_threshold(report, &tree, &threshold));
    TRY(vec_extend_to(&indents, tree.count));
    report_begin(report);
    struct records records = report->format == FORMAT_TEXT
                                 ? (struct records){0}
                                 : report_records(report, ROW_KEYS ",depth");
    bool is_pruned = false;
    for (uint32_t id = tree_next(&tree, 0, true); id;
         id = tree_next(&tree, id, llabs(tree.items[id].total) >= threshold)) {
        const struct tree_node *node = &tree.items[id];
        const struct row *row = &report->view.stacks.rows.items[node->row];
        if (llabs(node->total) < threshold) {
            is_pruned = true;
        } else if (records.stream) {
            record_row(&records, row, row->file, node->self, node->total);
            record_integer(&records, node->depth - 1);
        } else {
            /* Only a fork indents, so that deep stacks stay on the page. */
            uint32_t second = tree.items[tree.items[node->parent].first_child].next_sibling;
            bool forks = node->parent && second && llabs(tree.items[second].total) >= threshold;
            indents.items[id] = !node->parent
                                    ? 0
                                    : indents.items[node->parent] +
                                          (forks || !tree.items[node->parent].parent ? 2 : 0);
            SCOPED_TEXT name = {0};
            text_printf(&name, "%s%s", forks ? "+ " : "", row->name);
            table_row(&table, style_for_share(
                                  stacks_percent(&report->view.stacks, inverted && node->parent ? 0
                                                                       : inverted ? node->total
                                                                                  : node->self)));
            table_share(&table, &report->view.stacks, node->total);
            table_share(&table, &report->view.stacks, node->self);
            table_name(&table, indents.items[id] - (forks ? 2 : 0), text_string(&name));
        }
    }
    if (records.stream) {
        records_end(&records);
        return NULL;
    }
    TRY(table_print(&table, &report->terminal));
    print_line(&report->terminal, STYLE_DIM,
               "Each row %s the one above it; + starts one of several branches.",
               inverted ? "calls" : "is called by");
    if (is_pruned)
        print_line(&report->terminal, STYLE_DIM,
                   "Branches under %.1f%% are left out; -n sets how many rows to show.",
                   stacks_percent(&report->view.stacks, threshold));
    return NULL;
}

/* --traces: the heaviest whole stacks, or some drawn by weight. */
#include "report.h"

#include "libsample/analysis/tree.h"
#include "libsample/analysis/units.h"
#include "libsample/base/random.h"

#include <math.h>

enum { USUAL_TRACES = 5 };

struct trace_end {
    double rank;
    uint32_t node;
};

static int compare_ends(const void *left, const void *right)
{
    const struct trace_end *a = left, *b = right;
    return 2 * COMPARE(b->rank, a->rank) + COMPARE(a->node, b->node);
}

static sp_error *write_trace(const struct report *report, const tree_vec *tree, uint32_t end)
{
    static const struct column columns[] = {{"Function, then its callers", COLUMN_NAME},
                                            {"At", COLUMN_WORD}};
    SCOPED_TABLE(table, columns);
    int64_t value = tree->items[end].self;
    fputc('\n', report->terminal.stream);
    print_line(&report->terminal, STYLE_BOLD, "%s (%.1f%%)",
               format_value((double)value, report->view.stacks.type.unit).text,
               stacks_percent(&report->view.stacks, value));
    for (uint32_t id = end; id; id = tree->items[id].parent) {
        const struct row *row = &report->view.stacks.rows.items[tree->items[id].row];
        table_row(&table, STYLE_NONE);
        table_name(&table, 0, row->name);
        table_place(&table, row->file, row->line, row->library);
    }
    return table_print(&table, &report->terminal);
}

sp_error *show_traces(struct report *report, bool at_random)
{
    SCOPED_MEMORY tree_vec tree = {0};
    SCOPED_VEC(struct trace_end) ends = {0};
    struct random random = random_from_system();
    TRY(tree_build(&report->view.stacks, false, TREE_BY_NAME, &tree));
    /* Dividing by an exponential draw picks without replacement, in proportion to weight. */
    for (uint32_t id = 1; id < tree.count; id++)
        if (tree.items[id].self)
            TRY(vec_push(&ends,
                         (struct trace_end){fabs((double)tree.items[id].self) /
                                                (at_random ? -log(random_fraction(&random)) : 1),
                                            id}));
    vec_sort(&ends, compare_ends);
    size_t limit = at_random && report->rows == ROWS_NOT_GIVEN ? USUAL_TRACES
                                                               : report_limit(report, USUAL_TRACES);
    size_t shown = MIN(ends.count, limit);
    report_begin(report);
    if (report->format == FORMAT_TEXT) {
        for (size_t i = 0; i < shown; i++)
            TRY(write_trace(report, &tree, ends.items[i].node));
        if (shown < ends.count)
            print_line(&report->terminal, STYLE_DIM, "%zu more stacks; -n 0 shows all.",
                       ends.count - shown);
        return NULL;
    }
    struct records records = report_records(report, ROW_KEYS ",line,trace,depth");
    for (size_t i = 0; i < shown; i++) {
        const struct tree_node *end = &tree.items[ends.items[i].node];
        for (const struct tree_node *node = end; node != tree.items;
             node = &tree.items[node->parent]) {
            const struct row *row = &report->view.stacks.rows.items[node->row];
            record_row(&records, row, row->file, node == end ? end->self : 0, end->self);
            record_integer(&records, row->line);
            record_integer(&records, (int64_t)i);
            record_integer(&records, end->depth - node->depth);
        }
    }
    records_end(&records);
    return NULL;
}

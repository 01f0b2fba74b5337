/* --tree: the call tree, without its small branches. */
#include "tree.h"

enum { DEFAULT_NODES = 60 };

#define BRANCH_MARK "+ "

struct call_row {
    struct entry entry;
    int64_t depth, folded;
};

static const struct field keys[] = {ENTRY_KEYS, FIELD(call_row, depth)};

/* clang-format off */
#define FOLDED_COLUMN {"Folded", COLUMN_NUMBER, AS_COUNT, FIELD(call_row, folded), .needs_values = true}
/* clang-format on */

void tree_table_begin(struct tree_table *table)
{
    static const struct sheet_column top_down[] = {
        COST_COLUMNS("Inclusive", COLUMN_NUMBER, COLUMN_NUMBER, inclusive),
        COST_COLUMNS("Self", COLUMN_DETAIL, COLUMN_DETAIL, self),
        NAME_COLUMN("Function"),
        FOLDED_COLUMN,
    };
    static const struct sheet_column inverted[] = {
        COST_COLUMNS("Through", COLUMN_NUMBER, COLUMN_NUMBER, inclusive),
        NAME_COLUMN("Function, then its callers"),
        FOLDED_COLUMN,
    };
    sheet_set_keys(table->sheet, keys);
    if (table->is_inverted)
        begin_table(table->sheet, table->stacks, call_row, COLUMNS(inverted));
    else
        begin_table(table->sheet, table->stacks, call_row, COLUMNS(top_down));
}

/* Only a fork indents, so that deep stacks stay on the page. */
sp_error *tree_table_add(struct tree_table *table, struct outline_row call, size_t folded)
{
    const struct row *function = &table->stacks->rows.items[call.row];
    uint32_t depth = call.depth, step = (uint32_t)strlen(BRANCH_MARK);
    TRY(vec_extend_to(&table->indents, depth + 1));
    uint32_t *indents = table->indents.items;
    if (depth)
        indents[depth] = indents[depth - 1] + (call.is_branch || depth == 1 ? step : 0);
    struct call_row row = {entry_for(function, call.self, call.total), depth, (int64_t)folded};
    int64_t self = !table->is_inverted ? call.self : depth ? 0 : call.total;
    row.entry.mark = call.is_branch ? BRANCH_MARK : NULL;
    row.entry.indent = indents[depth] - (call.is_branch ? step : 0);
    row.entry.style = style_for_cost(table->stacks, self);
    sheet_add_row(table->sheet, &row.entry);
    return NULL;
}

void tree_table_end(struct tree_table *table)
{
    sheet_caption(table->sheet,
                  "Each row %s the one above it; " BRANCH_MARK "starts one of several branches.",
                  table->is_inverted ? "calls" : "is called by");
}

void tree_table_free(struct tree_table *table)
{
    vec_free(&table->indents);
}

static sp_error *fill_tree(struct report *report)
{
    const struct stacks *stacks = &report->view->stacks;
    SCOPED(outline_free) struct outline outline = {0};
    SCOPED(tree_table_free)
    struct tree_table table = {&report->sheet, stacks, .is_inverted = report->request.invert};
    struct outline_request request = {.inverted = table.is_inverted,
                                      .limit = section_limit(report, DEFAULT_NODES),
                                      .is_overview = report->request.rows == ROWS_NOT_GIVEN &&
                                                     report->medium != MEDIUM_DATA};
    TRY(outline_query(stacks, request, &outline));
    tree_table_begin(&table);
    vec_each (chain, &outline.chains)
        for (uint32_t i = 0; i < chain->calls.length; i++)
            TRY(tree_table_add(&table, outline_row_at(chain, i), 0));
    tree_table_end(&table);
    if (outline.is_pruned)
        sheet_omission(&report->sheet, "Branches under %.1f%% are left out",
                       stacks_percent(stacks, outline.threshold));
    return NULL;
}

const struct view_kind tree_view = {"tree", "Tree", "the call tree", fill_tree, .key = 't'};

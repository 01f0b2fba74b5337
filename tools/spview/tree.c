/* The call tree, whose nodes can be folded and unfolded. */
#include "call_tree.h"
#include "screen.h"
#include "sheet_items.h"

#include "tools/views/tree.h"

/* Nodes with at least this share of the total start expanded. */
#define EXPANDED_SHARE 0.1

static bool is_expanded(const struct browser *browser, uint32_t id, uint64_t key)
{
    uint32_t chosen = int_map_get(&browser->toggled, key);
    return chosen == NO_ID
               ? node_at(browser, id)->size >= EXPANDED_SHARE * node_at(browser, 0)->size
               : chosen;
}

static sp_error *expand_callers(struct browser *browser, uint32_t id)
{
    struct chain path = id ? path_to(&browser->page.tree, node_at(browser, id)) : (struct chain){0};
    uint64_t key = key_of_node(browser, 0);
    for (uint32_t i = 0; i + 1 < path.length; i++)
        TRY(int_map_put(&browser->toggled, key = key_of_callee(browser, key, path.rows[i]), true));
    return NULL;
}

static size_t count_callees(const struct browser *browser, uint32_t id)
{
    size_t count = 0;
    for (id = node_at(browser, id)->first_child; id; id = node_at(browser, id)->next_sibling)
        count++;
    return count;
}

struct listed_call {
    uint32_t node;
    uint64_t key;
};

typedef VEC(struct listed_call) listed_call_vec;

static sp_error *add_visible_calls(struct browser *browser, struct tree_table *table,
                                   listed_call_vec *calls)
{
    struct chained_tree *tree = &browser->page.tree;
    SCOPED_MEMORY address_vec keys = {0}; /* by depth, along the current path */
    TRY(vec_push(&keys, key_of_node(browser, 0)));
    uint32_t id;
    TRY(tree_first_callee(tree, 0, &id));
    while (id) {
        struct tree_node node = *node_at(browser, id);
        TRY(vec_extend_to(&keys, node.depth + (size_t)1));
        uint64_t key = keys.items[node.depth] =
            key_of_callee(browser, keys.items[node.depth - 1], node.row);
        bool descends = node.first_child && is_expanded(browser, id, key),
             is_branch = node.parent &&
                         node_at(browser, node_at(browser, node.parent)->first_child)->next_sibling;
        TRY(vec_push(calls, (struct listed_call){id, key}));
        TRY(tree_table_add(
            table, (struct outline_row){node.row, node.depth - 1, node.self, node.total, is_branch},
            descends ? 0 : count_callees(browser, id)));
        if (descends)
            TRY(tree_first_callee(tree, id, &id));
        else
            id = tree_next(&tree->nodes, id, false);
    }
    return NULL;
}

/* Expands the path to `current`, lists the visible nodes, and puts the cursor on `current`. */
static sp_error *list_nodes(struct browser *browser, uint32_t current)
{
    struct page *page = &browser->page;
    struct sheet *sheet = &page->report.sheet;
    SCOPED_MEMORY listed_call_vec calls = {0};
    SCOPED(tree_table_free)
    struct tree_table table = {sheet, &browser->view.stacks,
                               .is_inverted = page_state(browser)->request.invert};
    sheet_free(sheet);
    page->items.count = 0;
    TRY(expand_callers(browser, current));
    add_metric_notes(sheet, table.stacks);
    tree_table_begin(&table);
    TRY(add_visible_calls(browser, &table, &calls));
    tree_table_end(&table);
    TRY(list_sheet(page));
    struct item *item = page->items.items + page->start;
    vec_each (call, &calls) {
        item->node = call->node;
        item->key = call->key;
        page->start = call->node == current ? (size_t)(item - page->items.items) : page->start;
        item++;
    }
    browser_move_to(browser, page->start, 1);
    return NULL;
}

static sp_error *fill_tree(struct browser *browser)
{
    uint32_t start;
    text_add(&browser->page.heading,
             page_state(browser)->request.invert ? "The inverted call tree" : "The call tree");
    TRY(build_call_tree(browser, &start));
    return list_nodes(browser, start);
}

static sp_error *press_in_tree(struct browser *browser, uint32_t key, bool *is_handled)
{
    const struct item *item = browser_item(browser);
    uint32_t id = item->node, callee;
    *is_handled = id && (key == PRESS_LEFT || key == PRESS_RIGHT || key == ' ');
    if (!*is_handled)
        return NULL;
    TRY(tree_first_callee(&browser->page.tree, id, &callee));
    bool was_expanded = callee && is_expanded(browser, id, item->key);
    if (key == PRESS_LEFT && !was_expanded)
        return list_nodes(browser, node_at(browser, id)->parent ?: id);
    if (key == PRESS_RIGHT && was_expanded)
        return list_nodes(browser, callee);
    TRY(int_map_put(&browser->toggled, item->key, !was_expanded));
    return list_nodes(browser, id);
}

const struct page_kind tree_page = {"Right/Left expand, collapse  Enter source  i invert  Esc back",
                                    fill_tree, .press = press_in_tree, .select_node = list_nodes};

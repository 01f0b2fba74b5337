/* The call tree page, with collapsible nodes. */
#include "call_tree.h"
#include "screen.h"

/* Nodes with at least this share of the total start expanded. */
#define EXPANDED_SHARE 0.1

static bool is_expanded(const struct browser *browser, uint32_t id)
{
    const struct tree_node *nodes = browser->page.tree.items;
    uint32_t chosen = int_map_get(&browser->toggled, browser->page.node_keys.items[id]);
    return chosen == NO_ID ? !id || nodes[id].size >= EXPANDED_SHARE * nodes[0].size : chosen;
}

static sp_error *set_expanded(struct browser *browser, uint32_t id, bool expands)
{
    return int_map_put(&browser->toggled, browser->page.node_keys.items[id], expands);
}

/* Expands the path to `current`, lists the visible nodes, and puts the cursor on `current`. */
static sp_error *list_nodes(struct browser *browser, uint32_t current)
{
    struct page *page = &browser->page;
    const struct tree_node *nodes = page->tree.items;
    SCOPED_MEMORY id_vec indents = {0}; /* by depth */
    for (uint32_t id = current; id && nodes[id].parent; id = nodes[id].parent)
        TRY(set_expanded(browser, nodes[id].parent, true));
    page->items.count = 0;
    for (uint32_t id = nodes[0].first_child; id;
         id = tree_next(&page->tree, id, is_expanded(browser, id))) {
        const struct tree_node *node = &nodes[id];
        struct item item = node_item(browser, id);
        /* Indent only at forks, so that deep stacks fit on the screen. */
        bool is_branch = nodes[nodes[node->parent].first_child].next_sibling;
        TRY(vec_extend_to(&indents, node->depth + (size_t)1));
        item.indent = indents.items[node->depth] =
            node->parent ? indents.items[node->depth - 1] + (is_branch || node->depth == 2) : 0;
        item.margin = !node->first_child ? "" : is_expanded(browser, id) ? "-" : "+";
        item.self = page_state(browser)->is_inverted ? 0 : item.self;
        item.style = style_for_share(stacks_percent(&browser->view.stacks, item.self));
        page->start = id == current ? page->items.count : page->start;
        TRY(vec_push(&page->items, item));
    }
    browser_move_to(browser, page->start, 1);
    return NULL;
}

static sp_error *fill_tree(struct browser *browser)
{
    bool is_inverted = page_state(browser)->is_inverted;
    browser->page = (struct page){
        .columns = {is_inverted ? NULL : "Self", is_inverted ? "Through" : "Inclusive", "Function"},
        .has_names = true,
        .margin_width = 1};
    text_add(&browser->page.heading, is_inverted ? "Inverted call tree (leaf functions first)"
                                                 : "Call tree (indented only at forks)");
    TRY(build_call_tree(browser));
    return list_nodes(browser, starting_node(browser));
}

static sp_error *press_in_tree(struct browser *browser, uint32_t key, bool *is_handled)
{
    uint32_t id = browser_item(browser)->id;
    *is_handled = id != NO_ID && (key == PRESS_LEFT || key == PRESS_RIGHT || key == ' ');
    if (!*is_handled)
        return NULL;
    const struct tree_node *node = &browser->page.tree.items[id];
    bool was_expanded = node->first_child && is_expanded(browser, id);
    if (key == PRESS_LEFT && !was_expanded)
        return list_nodes(browser, node->parent ? node->parent : id);
    if (key == PRESS_RIGHT && was_expanded)
        return list_nodes(browser, node->first_child);
    TRY(set_expanded(browser, id, !was_expanded));
    return list_nodes(browser, id);
}

const struct page_kind tree_page = {"Right/Left expand, collapse  Enter source  i invert  Esc back",
                                    .fill = fill_tree, .option = "--tree", .press = press_in_tree,
                                    .select_node = list_nodes};

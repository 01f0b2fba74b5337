/* The call tree, whose branches open and close. */
#include "calls.h"
#include "screen.h"

/* A node with this much of the whole is open at first. */
#define OPEN_SHARE 0.1

static bool is_open(const struct browser *browser, uint32_t id)
{
    const struct tree_node *nodes = browser->sheet.tree.items;
    uint32_t chosen = int_map_get(&browser->toggled, browser->sheet.node_keys.items[id]);
    return chosen == NO_ID ? !id || nodes[id].size >= OPEN_SHARE * nodes[0].size : chosen;
}

static sp_error *set_open(struct browser *browser, uint32_t id, bool opens)
{
    return int_map_put(&browser->toggled, browser->sheet.node_keys.items[id], opens);
}

/* Lists the nodes that can be seen, which `current` is made one of, and puts the cursor there. */
static sp_error *list_nodes(struct browser *browser, uint32_t current)
{
    struct sheet *sheet = &browser->sheet;
    const struct tree_node *nodes = sheet->tree.items;
    SCOPED_MEMORY id_vec indents = {0}; /* by depth */
    for (uint32_t id = current; id && nodes[id].parent; id = nodes[id].parent)
        TRY(set_open(browser, nodes[id].parent, true));
    sheet->items.count = 0;
    for (uint32_t id = nodes[0].first_child; id;
         id = tree_next(&sheet->tree, id, is_open(browser, id))) {
        const struct tree_node *node = &nodes[id];
        struct item item = node_item(browser, id);
        /* Only a fork indents, so that deep stacks stay on the screen. */
        bool is_branch = nodes[nodes[node->parent].first_child].next_sibling;
        TRY(vec_extend_to(&indents, node->depth + (size_t)1));
        item.indent = indents.items[node->depth] =
            node->parent ? indents.items[node->depth - 1] + (is_branch || node->depth == 2) : 0;
        item.margin = !node->first_child ? "" : is_open(browser, id) ? "-" : "+";
        item.self = place_of(browser)->is_flipped ? 0 : item.self;
        item.style = style_for_share(stacks_percent(&browser->view.stacks, item.self));
        sheet->start = id == current ? sheet->items.count : sheet->start;
        TRY(vec_push(&sheet->items, item));
    }
    browser_move_to(browser, sheet->start, 1);
    return NULL;
}

static sp_error *fill_tree(struct browser *browser)
{
    bool is_inverted = place_of(browser)->is_flipped;
    browser->sheet =
        (struct sheet){.columns = {is_inverted ? NULL : "In itself",
                                   is_inverted ? "Through" : "With callees", "Function"},
                       .has_names = true,
                       .margin_width = 1};
    text_add(&browser->sheet.heading, is_inverted
                                          ? "From the innermost functions out to their callers"
                                          : "The call tree; only a fork indents");
    TRY(calls_build(browser));
    uint32_t current = node_with_key(browser, place_of(browser)->at);
    return list_nodes(browser, current ? current : starting_node(browser));
}

static sp_error *press_in_tree(struct browser *browser, uint32_t key, bool *is_taken)
{
    uint32_t id = browser_item(browser)->id;
    *is_taken = id != NO_ID && (key == PRESS_LEFT || key == PRESS_RIGHT || key == ' ');
    if (!*is_taken)
        return NULL;
    const struct tree_node *node = &browser->sheet.tree.items[id];
    bool was_open = node->first_child && is_open(browser, id);
    if (key == PRESS_LEFT && !was_open)
        return list_nodes(browser, node->parent ? node->parent : id);
    if (key == PRESS_RIGHT && was_open)
        return list_nodes(browser, node->first_child);
    TRY(set_open(browser, id, !was_open));
    return list_nodes(browser, id);
}

static sp_error *search_tree(struct browser *browser, int direction, bool *is_found)
{
    uint32_t id = next_sought_node(browser, browser_item(browser)->id, direction);
    *is_found = id;
    return id ? list_nodes(browser, id) : NULL;
}

const struct page_kind tree_page = {"Right/Left open, close  Enter source  i invert  Esc back",
                                    .fill = fill_tree, "--tree", .press = press_in_tree,
                                    .search = search_tree};

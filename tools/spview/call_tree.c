#include "call_tree.h"

/* A node is a major fork if its heaviest callee has less than this share of it. */
#define FORK_SHARE 0.8

sp_error *build_call_tree(struct browser *browser)
{
    struct page *page = &browser->page;
    TRY(tree_build(&browser->view.stacks, page_state(browser)->is_inverted, TREE_BY_COST,
                   &page->tree));
    TRY(vec_extend_to(&page->node_keys, page->tree.count));
    uint64_t *keys = page->node_keys.items;
    keys[0] = page_state(browser)->is_inverted ? 1 : 3;
    for (size_t id = 1; id < page->tree.count; id++) {
        const struct tree_node *node = &page->tree.items[id];
        keys[id] = hash_int(hash_int(keys[node->parent]) + browser->row_keys.items[node->row]) | 1;
    }
    return NULL;
}

struct item node_item(const struct browser *browser, uint32_t id)
{
    const struct tree_node *node = &browser->page.tree.items[id];
    struct item item =
        id ? function_item(browser, node->row) : (struct item){.row = NO_ID, .text = "all"};
    item.key = browser->page.node_keys.items[id];
    item.id = id;
    item.self = node->self;
    item.inclusive = node->total;
    return item;
}

uint32_t node_with_key(const struct browser *browser, uint64_t key)
{
    for (uint32_t id = 1; key && id < browser->page.node_keys.count; id++)
        if (browser->page.node_keys.items[id] == key)
            return id;
    return 0;
}

uint32_t starting_node(const struct browser *browser)
{
    const tree_vec *tree = &browser->page.tree;
    uint32_t function = page_function(browser, page_state(browser));
    uint32_t best = node_with_key(browser, page_state(browser)->cursor_key);
    if (best)
        return best;
    for (uint32_t id = 1; function != NO_ID && id < tree->count; id++)
        if (tree->items[id].row == function &&
            (!best || tree->items[id].size > tree->items[best].size))
            best = id;
    if (best)
        return best;
    best = tree->items[0].first_child;
    for (uint32_t child; best && (child = tree->items[best].first_child) &&
                         tree->items[child].size >= FORK_SHARE * tree->items[best].size;)
        best = child;
    return best;
}

static int compare_nodes(const tree_vec *tree, uint32_t a, uint32_t b)
{
    int order = COMPARE(tree->items[b].size, tree->items[a].size);
    return order ? order : COMPARE(a, b);
}

uint32_t next_matching_node(const struct browser *browser, uint32_t from, int direction)
{
    const tree_vec *tree = &browser->page.tree;
    const struct stacks *stacks = &browser->view.stacks;
    SCOPED_MEMORY bool *is_match = calloc(stacks->rows.count + 1, sizeof *is_match);
    if (!is_match)
        return 0;
    for (size_t row = 0; row < stacks->rows.count; row++)
        is_match[row] = matches_search(browser, stacks->rows.items[row].name);
    bool continues = direction && from && from < tree->count && is_match[tree->items[from].row];
    int sign = direction < 0 ? -1 : 1;
    uint32_t first = 0, next = 0;
    for (uint32_t id = 1; id < tree->count; id++) {
        if (!is_match[tree->items[id].row])
            continue;
        first = !first || sign * compare_nodes(tree, id, first) < 0 ? id : first;
        if (continues && sign * compare_nodes(tree, id, from) > 0 &&
            (!next || sign * compare_nodes(tree, id, next) < 0))
            next = id;
    }
    return next ? next : first;
}

#include "calls.h"

/* A call with less of its caller than this makes a real fork. */
#define FORK_SHARE 0.8

sp_error *calls_build(struct browser *browser)
{
    struct sheet *sheet = &browser->sheet;
    TRY(tree_build(&browser->view.stacks, place_of(browser)->is_flipped, TREE_BY_COST,
                   &sheet->tree));
    TRY(vec_extend_to(&sheet->node_keys, sheet->tree.count));
    uint64_t *keys = sheet->node_keys.items;
    keys[0] = place_of(browser)->is_flipped ? 1 : 3;
    for (size_t id = 1; id < sheet->tree.count; id++) {
        const struct tree_node *node = &sheet->tree.items[id];
        keys[id] = hash_int(hash_int(keys[node->parent]) + browser->row_keys.items[node->row]) | 1;
    }
    return NULL;
}

struct item node_item(const struct browser *browser, uint32_t id)
{
    const struct tree_node *node = &browser->sheet.tree.items[id];
    struct item item =
        id ? function_item(browser, node->row) : (struct item){.row = NO_ID, .text = "all"};
    item.key = browser->sheet.node_keys.items[id];
    item.id = id;
    item.self = node->self;
    item.inclusive = node->total;
    return item;
}

uint32_t node_with_key(const struct browser *browser, uint64_t key)
{
    for (uint32_t id = 1; key && id < browser->sheet.node_keys.count; id++)
        if (browser->sheet.node_keys.items[id] == key)
            return id;
    return 0;
}

uint32_t starting_node(const struct browser *browser)
{
    const tree_vec *tree = &browser->sheet.tree;
    uint32_t subject = browser_subject(browser), best = 0;
    for (uint32_t id = 1; subject != NO_ID && id < tree->count; id++)
        if (tree->items[id].row == subject &&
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

uint32_t next_sought_node(const struct browser *browser, uint32_t from, int direction)
{
    const tree_vec *tree = &browser->sheet.tree;
    const struct stacks *stacks = &browser->view.stacks;
    SCOPED_MEMORY bool *is_match = calloc(stacks->rows.count + 1, sizeof *is_match);
    if (!is_match)
        return 0;
    for (size_t row = 0; row < stacks->rows.count; row++)
        is_match[row] = is_sought(browser, stacks->rows.items[row].name);
    bool goes_on = direction && from && from < tree->count && is_match[tree->items[from].row];
    int sign = direction < 0 ? -1 : 1;
    uint32_t first = 0, next = 0;
    for (uint32_t id = 1; id < tree->count; id++) {
        if (!is_match[tree->items[id].row])
            continue;
        first = !first || sign * compare_nodes(tree, id, first) < 0 ? id : first;
        if (goes_on && sign * compare_nodes(tree, id, from) > 0 &&
            (!next || sign * compare_nodes(tree, id, next) < 0))
            next = id;
    }
    return next ? next : first;
}

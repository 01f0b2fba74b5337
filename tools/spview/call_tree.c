#include "call_tree.h"

/* A node is a major fork if its heaviest callee has less than this share of it. */
#define FORK_SHARE 0.8

/* One call, which may be inside a chain. Its position in the tree's `rows` survives splitting. */
struct call {
    double size;
    uint32_t position, depth; /* the depth is 0 for none */
};

static struct call call_at(const struct chained_tree *tree, const struct tree_node *node,
                           uint32_t index)
{
    return (struct call){node->size, node->chain + index, chain_of(tree, node).depth + index + 1};
}

/* Splits the chains on the way down to a call. */
static sp_error *reveal(struct browser *browser, struct call call, uint32_t *id)
{
    struct chained_tree *tree = &browser->page.tree;
    *id = 0;
    for (uint32_t left = call.depth; left; left--) {
        TRY(tree_first_callee(tree, *id, id));
        while (node_at(browser, *id)->row != tree->rows.items[call.position + 1 - left])
            *id = node_at(browser, *id)->next_sibling;
    }
    return NULL;
}

uint64_t key_of_callee(const struct browser *browser, uint64_t caller, uint32_t row)
{
    return hash_int(3 * caller + browser->row_keys.items[row]) | 1;
}

uint64_t key_of_node(const struct browser *browser, uint32_t id)
{
    uint64_t key = page_state(browser)->request.invert ? 1 : 3;
    struct chain path = id ? path_to(&browser->page.tree, node_at(browser, id)) : (struct chain){0};
    for (uint32_t i = 0; i < path.length; i++)
        key = key_of_callee(browser, key, path.rows[i]);
    return key;
}

sp_error *node_with_key(struct browser *browser, uint64_t key, uint32_t *id)
{
    const struct chained_tree *tree = &browser->page.tree;
    SCOPED_MEMORY address_vec keys = {0}; /* by depth, along the current path */
    TRY(vec_push(&keys, key_of_node(browser, 0)));
    for (uint32_t at = 0; key && (at = tree_next(&tree->nodes, at, true));) {
        struct chain chain = chain_of(tree, node_at(browser, at));
        TRY(vec_extend_to(&keys, node_at(browser, at)->depth + (size_t)1));
        for (uint32_t i = 0; i < chain.length; i++) {
            uint64_t *caller = &keys.items[chain.depth + i];
            if ((caller[1] = key_of_callee(browser, *caller, chain.rows[i])) == key)
                return reveal(browser, call_at(tree, node_at(browser, at), i), id);
        }
    }
    *id = 0;
    return NULL;
}

static int compare_calls(struct call a, struct call b)
{
    return 2 * COMPARE(b.size, a.size) + COMPARE(a.position, b.position);
}

/* The first call of a wanted row in the order of `sign`, that comes after `after` if that is set.
 */
static struct call find_call(const struct chained_tree *tree, const bool *is_wanted, int sign,
                             struct call after)
{
    struct call best = {0};
    for (size_t id = 1; id < tree->nodes.count; id++) {
        struct chain chain = chain_of(tree, &tree->nodes.items[id]);
        for (uint32_t i = 0; i < chain.length; i++) {
            if (!is_wanted[chain.rows[i]])
                continue;
            struct call call = call_at(tree, &tree->nodes.items[id], i);
            if ((!after.depth || sign * compare_calls(call, after) > 0) &&
                (!best.depth || sign * compare_calls(call, best) < 0))
                best = call;
        }
    }
    return best;
}

sp_error *next_matching_node(struct browser *browser, uint32_t from, int direction, uint32_t *id)
{
    const struct chained_tree *tree = &browser->page.tree;
    const struct stacks *stacks = &browser->view.stacks;
    SCOPED_MEMORY bool *is_match = NULL;
    TRY(allocate(is_match, stacks->rows.count));
    for (size_t row = 0; row < stacks->rows.count; row++)
        is_match[row] = matches_search(browser, stacks->rows.items[row].name);
    int sign = direction < 0 ? -1 : 1;
    struct call next = {0};
    if (direction && from && is_match[node_at(browser, from)->row])
        next = find_call(tree, is_match, sign, call_at(tree, node_at(browser, from), 0));
    return reveal(browser, next.depth ? next : find_call(tree, is_match, sign, next), id);
}

static sp_error *heaviest_node(struct browser *browser, uint32_t row, uint32_t *id)
{
    SCOPED_MEMORY bool *is_wanted = NULL;
    TRY(allocate(is_wanted, browser->view.stacks.rows.count));
    is_wanted[row] = true;
    return reveal(browser, find_call(&browser->page.tree, is_wanted, 1, (struct call){0}), id);
}

static sp_error *first_fork(struct browser *browser, uint32_t *id)
{
    for (uint32_t callee;; *id = callee) {
        TRY(tree_first_callee(&browser->page.tree, *id, &callee));
        if (!callee ||
            (*id && node_at(browser, callee)->size < FORK_SHARE * node_at(browser, *id)->size))
            return NULL;
    }
}

sp_error *build_call_tree(struct browser *browser, uint32_t *start)
{
    const struct page_state *state = page_state(browser);
    uint32_t function = page_function(browser, state);
    TRY(chained_tree_build(&browser->view.stacks, state->request.invert, TREE_BY_COST,
                           &browser->page.tree));
    TRY(node_with_key(browser, state->cursor_key, start));
    if (!*start && function != NO_ID)
        TRY(heaviest_node(browser, function, start));
    return *start ? NULL : first_fork(browser, start);
}

#include "tree.h"

struct sorting {
    const struct stacks *stacks;
    const struct tree_node *nodes;
    enum tree_order order;
};

static int compare_siblings(const void *left, const void *right, void *context)
{
    const struct sorting *sorting = context;
    const struct tree_node *a = &sorting->nodes[*(const uint32_t *)left],
                           *b = &sorting->nodes[*(const uint32_t *)right];
    int order = COMPARE(a->parent, b->parent);
    order =
        order || sorting->order == TREE_BY_NAME ? order : COMPARE(llabs(b->total), llabs(a->total));
    order = order ? order
                  : strcmp(sorting->stacks->rows.items[a->row].name,
                           sorting->stacks->rows.items[b->row].name);
    return order ? order : COMPARE(a->row, b->row);
}

static sp_error *link_children(const struct stacks *stacks, enum tree_order order, tree_vec *tree)
{
    SCOPED_MEMORY id_vec sorted = {0};
    for (uint32_t id = 1; id < tree->count; id++)
        TRY(vec_push(&sorted, id));
    vec_sort_with(&sorted, compare_siblings, (&(struct sorting){stacks, tree->items, order}));
    for (size_t i = sorted.count; i-- > 0;) {
        struct tree_node *node = &tree->items[sorted.items[i]];
        node->next_sibling = tree->items[node->parent].first_child;
        tree->items[node->parent].first_child = sorted.items[i];
    }
    return NULL;
}

sp_error *tree_build(const struct stacks *stacks, bool inverted, enum tree_order order,
                     tree_vec *tree)
{
    SCOPED(int_map_free) struct int_map children = {0};
    SCOPED_MEMORY id_vec frames = {0};
    TRY(vec_push(tree,
                 (struct tree_node){.parent = SP_NONE, .row = SP_NONE, .total = stacks->total}));
    for (size_t i = 0; i < stacks->sample_count; i++) {
        sp_sample sample = stacks_sample(stacks, i);
        int64_t value = sample.values[stacks->metric];
        if (!value)
            continue;
        TRY(stacks_expand(stacks, &sample, &frames));
        uint32_t node = 0;
        for (size_t depth = 1; depth <= frames.count; depth++) {
            uint32_t parent = node,
                     row = stacks->frames
                               .items[frames.items[inverted ? depth - 1 : frames.count - depth]]
                               .row;
            node = int_map_get(&children, id_pair(parent, row));
            if (node == SP_NONE) {
                node = (uint32_t)tree->count;
                TRY(int_map_put(&children, id_pair(parent, row), node));
                TRY(vec_push(tree, (struct tree_node){
                                       .parent = parent, .row = row, .depth = (uint32_t)depth}));
            }
            tree->items[node].total += value;
        }
        tree->items[node].self += value;
    }
    /* A node comes after its parent. */
    for (size_t id = tree->count; id-- > 1;) {
        struct tree_node *node = &tree->items[id];
        node->size += (double)llabs(node->self);
        tree->items[node->parent].size += node->size;
    }
    return link_children(stacks, order, tree);
}

uint32_t tree_next(const tree_vec *tree, uint32_t node, bool descend)
{
    if (descend && tree->items[node].first_child)
        return tree->items[node].first_child;
    while (node && !tree->items[node].next_sibling)
        node = tree->items[node].parent;
    return tree->items[node].next_sibling;
}

sp_error *tree_path(const tree_vec *tree, uint32_t node, id_vec *rows)
{
    TRY(ids_reset(rows, tree->items[node].depth));
    for (; node; node = tree->items[node].parent)
        rows->items[tree->items[node].depth - 1] = tree->items[node].row;
    return NULL;
}
